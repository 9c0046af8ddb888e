/* How far a result can be trusted. Every output shows this. */
#pragma once

#include "replay/recording.h"

struct quality {
	/* All that were read, whether or not a filter kept them. */
	uint64_t samples;
	uint64_t lost_samples;
	uint64_t truncated_stacks;
	/* Samples whose own address has no symbol. */
	uint64_t unresolved_samples;
	/* Samples of an event that the recording does not describe. They are left out. */
	uint64_t stray_samples;
	/* Of the workload, as the kernel counted it. 0 unless the recording accounts for it. */
	uint64_t cpu_time_ns;
	/* How much of that the samples explain. The rest is under markers, unless it is slight. */
	double explained_percent;
	bool partial_file;
	/* No event was allowed to sample the kernel. */
	bool user_only;
	/* Time off the CPU was sampled too. */
	bool wall_clock;
	/*
	 * If so, and the workload's cgroups could be read: the one that a quota held back longest.
	 */
	const char *throttled_cgroup;
	uint64_t throttled_ns;
	/* A sentence for each of the above that matters, and then every other warning. */
	string_vec warnings;
};

/*
 * The caller has counted @samples, @truncated_stacks and @unresolved_samples while reading all of
 * the recording; this fills in the rest. The warnings live as long as the recording's notes.
 */
MUST_CHECK struct sonde_error *quality_assess(struct quality *quality,
					      const struct recording *recording);

/* Adds up the figures that are counted sample by sample. */
void quality_add(struct quality *sum, const struct quality *part);

void quality_free(struct quality *quality);
