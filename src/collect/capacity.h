/*
 * The samples a second that a recorder is taken to keep up with. Heavy loss lowers the figure, but
 * may have come from a passing stall, so the full one is tried again after a while.
 */
#pragma once

#include "base/macros.h"

enum {
	/* A loss at fewer samples a second comes from a stall, which no lower rate would end. */
	CAPACITY_LEAST = 20000
};

/* Set @full and leave the rest zeroed. */
struct capacity {
	double full, lowered;
	/* When @lowered ends, and how long after the latest loss that is. */
	uint64_t retry_ns, pause_ns;
};

/* Many samples were lost while @load of them came each second. */
void capacity_note_overload(struct capacity *capacity, double load, uint64_t now_ns);

static inline double capacity_at(const struct capacity *capacity, uint64_t now_ns)
{
	return now_ns < capacity->retry_ns ? capacity->lowered : capacity->full;
}
