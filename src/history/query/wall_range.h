/* A stretch of the wall clock. */
#pragma once

#include "base/macros.h"

/* In nanoseconds since 1970, and without its end, so that ranges which meet add up. */
struct wall_range {
	uint64_t start_ns, end_ns;
};

/* Either end of this stands for no limit in any other range too. */
#define WALL_RANGE_ALL ((struct wall_range){ 0, UINT64_MAX })

static inline bool wall_range_holds(struct wall_range range, uint64_t time_ns)
{
	return time_ns >= range.start_ns && time_ns < range.end_ns;
}

struct wall_range_text {
	char text[128];
};

/* In local time, as in "2026-03-01 03:00:00 to 03:05:00 CET". */
struct wall_range_text wall_range_describe(struct wall_range range);
