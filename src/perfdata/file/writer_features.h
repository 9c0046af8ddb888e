/* Encoding the optional parts of a header, which are the same in file and pipe mode. */
#pragma once

#include "base/buffer.h"
#include "perfdata/meta.h"

/* No compressed record expands to more than this, which is what perf sizes its buffers by. */
enum {
	WRITER_CHUNK_BYTES = 512 << 10
};

struct compression {
	/* 0 for none. */
	int level;
	uint64_t plain_bytes;
	uint64_t packed_bytes;
};

/* Appends nothing if @meta has nothing to say for @feature. */
void feature_encode(struct buffer *out, enum perfdata_feature feature, const struct meta *meta,
		    const struct compression *compression);

/*
 * How much of each attribute is written: the oldest layout that holds all that is set, because
 * readers refuse what is larger than they know.
 */
uint32_t feature_attr_bytes(const struct meta *meta);
void feature_encode_attr(struct buffer *out, const struct meta_event *event, uint32_t attr_bytes);
