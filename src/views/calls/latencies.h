/* Any number of durations in fixed memory, to within 1%. */
#pragma once

#include "base/latency_bins.h"

/* A zeroed one is empty. */
struct latencies {
	uint64_t count, total_ns, min_ns, max_ns;
	/* How many are in each bin, and their sum. */
	uint64_t bins[LATENCY_BIN_COUNT], bin_totals_ns[LATENCY_BIN_COUNT];
};

void latencies_add(struct latencies *latencies, uint64_t duration_ns);

/* The least duration that @percent of them do not exceed. */
uint64_t latencies_percentile(const struct latencies *latencies, double percent);

/* How many are from 2^@power up to twice that. The first power has 0 too. */
uint64_t latencies_count_doubling(const struct latencies *latencies, unsigned int power);
