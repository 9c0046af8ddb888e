/* Where the time of all of a function's calls went, for each narrow band of their durations. */
#pragma once

#include "views/calls/calls.h"

/* What the calls of a band spent under one stack. */
struct band_share {
	uint32_t band, node;
	/*
	 * Their waits, and the running of those that are long enough to have samples of their own.
	 */
	double time_ns;
	/* For the running of the others, which divides as these do. */
	double sampled_ns;
};

/* Its total is the time_ns of its shares, its short_ns and its unkept_ns. */
struct band {
	uint64_t from_ns, calls, total_ns;
	/* How long its short calls ran. Most of those have no sample. */
	double short_ns;
	/* Of calls that no kept one stands for. */
	uint64_t unkept_ns;

	/* Private: the durations of its slow calls, and of the others that were kept. */
	uint64_t slow_ns, fair_ns;
};

/* A zeroed one can be freed. */
struct bands {
	/* Eight to a doubling, from the fastest call's to the slowest's. */
	VEC(struct band) list;
	/* Where the last one ends. */
	uint64_t end_ns;
	VEC(struct band_share) shares;
};

/* @bands starts zeroed. */
MUST_CHECK struct sonde_error *bands_weigh(const struct call_report *report,
					   const struct timed_function *function,
					   struct bands *bands);
void bands_free(struct bands *bands);
