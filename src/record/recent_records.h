/* The latest records of a stream, compressed in memory. */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

enum {
	/* Beyond this, records leave before their time. */
	RECENT_MAX_BYTES = 256 << 20
};

/* Takes some whole records, which are valid during the call. */
typedef struct sonde_error *record_batch_taker(void *context, struct cursor records);

/* A zeroed one is empty and ready. */
struct recent_records {
	/* Oldest first. */
	VEC(struct packed_segment) segments;
	size_t packed_bytes;
	/* The records that are to be the next segment, and when the first and the last came. */
	struct buffer open;
	uint64_t opened_ns, newest_ns;
	/* When the last record came that has left. 0 if none has. */
	uint64_t dropped_ns;
	struct buffer scratch;
	struct ZSTD_CCtx_s *zstd;
};

/* @now_ns never goes back, and no record so far is newer. */
MUST_CHECK struct sonde_error *recent_records_add(struct recent_records *recent,
						  const struct record *record, uint64_t now_ns);

/*
 * Passes to @take, and then forgets, most records from before @start_ns and any beyond the limit.
 */
MUST_CHECK struct sonde_error *recent_records_expire(struct recent_records *recent,
						     uint64_t start_ns, record_batch_taker *take,
						     void *context);

/* Passes all to @take, oldest first. */
MUST_CHECK struct sonde_error *recent_records_read(struct recent_records *recent,
						   record_batch_taker *take, void *context);

void recent_records_free(struct recent_records *recent);
