/*
 * Tells when a job's samples fall short of its CPU time by more than chance explains.
 *
 * At a low rate, half of all intervals are a little short. To make up for each would add time that
 * was never spent, since the others keep their surplus. So evidence is gathered over as many
 * intervals as it takes. Once a shortfall is established, each interval is made up in full, less
 * any surplus since the last, until the evidence fails to come again.
 */
#pragma once

#include "base/macros.h"

struct shortfall_interval {
	uint64_t start_ns, end_ns;
	/* By the kernel, and by the samples. The first may be off by @slack_ns, and so negative. */
	int64_t counted_ns, sampled_ns, slack_ns;
	uint64_t period_ns;
};

/* A zeroed one is ready. */
struct shortfall {
	/* The latest run of intervals that are short together. */
	struct shortfall_evidence {
		uint64_t start_ns;
		int64_t counted_ns, missing_ns;
	} evidence;
	/* For how much more CPU time the shortfall counts as established. */
	int64_t established_ns;
	int64_t owed_ns;
};

/* Returns the CPU time that is to be shown as not sampled, which is mostly 0. */
uint64_t shortfall_add(struct shortfall *shortfall, const struct shortfall_interval *interval);
