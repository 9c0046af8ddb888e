/* The kernel uses the IDs of ended threads again, so an ID alone does not tell threads apart. */
#pragma once

#include "base/macros.h"

/* How many threads had each of a task's two IDs earlier in the recording. */
struct generation {
	uint16_t pid, tid;
};

static inline bool generation_equal(struct generation a, struct generation b)
{
	return a.pid == b.pid && a.tid == b.tid;
}

/* No ID reaches 1 << 22. The bit above is for tracks that are no threads. */
enum {
	GENERATION_SHIFT = 23
};

/* For formats that know a thread only by a number. The first to have @id keeps it. */
static inline int32_t generation_distinct_id(int32_t id, uint16_t generation)
{
	return id | (generation & UINT8_MAX) << GENERATION_SHIFT;
}
