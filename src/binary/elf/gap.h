/* Finding how far the lack of a symbol goes on around an address, with no walk over the bytes. */
#pragma once

#include "base/macros.h"

/* From @start up to @end, which have @address between them. */
struct gap {
	uint64_t address;
	uint64_t start, end;
};

/* Something may begin or end at @boundary, so the gap must not reach across it. */
static inline void gap_stop_at(struct gap *gap, uint64_t boundary)
{
	if (boundary <= gap->address)
		gap->start = MAX(gap->start, boundary);
	else
		gap->end = MIN(gap->end, boundary);
}
