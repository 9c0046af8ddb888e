/* Classes of durations, so narrow that the middle of one is within 1% of all that it holds. */
#pragma once

#include "base/macros.h"

enum {
	LATENCY_FINE_BITS = 6,
	LATENCY_BINS_PER_DOUBLING = 1 << LATENCY_FINE_BITS,
	LATENCY_BIN_COUNT = 59 * LATENCY_BINS_PER_DOUBLING
};

static inline unsigned int latency_power(uint64_t duration_ns)
{
	return 63 - __builtin_clzll(duration_ns | 1);
}

static inline size_t latency_bin_of(uint64_t duration_ns)
{
	unsigned int shift = MAX(latency_power(duration_ns), (unsigned int)LATENCY_FINE_BITS) -
			     LATENCY_FINE_BITS;

	return (size_t)shift * LATENCY_BINS_PER_DOUBLING + (duration_ns >> shift);
}

/* The shortest duration in @bin. */
static inline uint64_t latency_bin_start(size_t bin)
{
	size_t shift = MAX(bin / LATENCY_BINS_PER_DOUBLING, 1U) - 1;

	return (uint64_t)(bin - shift * LATENCY_BINS_PER_DOUBLING) << shift;
}

static inline uint64_t latency_bin_middle(size_t bin)
{
	return latency_bin_start(bin) + (latency_bin_start(bin + 1) - latency_bin_start(bin)) / 2;
}
