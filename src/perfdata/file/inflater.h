/*
 * The records inside compressed records. Those hold pieces of one zstd stream, cut with no regard
 * for what is in it. Memory stays fixed however far the stream expands.
 */
#pragma once

#include <zstd.h>

#include "perfdata/framing.h"

/* A zeroed inflater is ready. */
struct inflater {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer input;
	/* The decoder may hold output that did not fit. */
	bool draining;
	uint64_t input_offset;
	struct stream_window output;
};

static inline bool record_is_compressed(const struct record *record)
{
	return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

/* @compressed must stay valid until inflater_next() has no more to give. */
MUST_CHECK struct sonde_error *inflater_feed(struct inflater *inflater,
					     const struct record *compressed);

/* record->bytes is null once more input is needed. */
MUST_CHECK struct sonde_error *inflater_next(struct inflater *inflater, struct record *record);

void inflater_free(struct inflater *inflater);
