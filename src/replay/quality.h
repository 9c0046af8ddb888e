/* How far a result can be trusted. Every output shows this. */
#pragma once

#include "perfdata/truncation.h"
#include "replay/recording.h"

/* Decimal, at a recording's end: how many stacks have a marker in place of Python's frames. */
#define FACT_UNREAD_STACKS "unread_stacks"

struct quality {
	/* All that were read, whether or not a filter kept them. */
	uint64_t samples;
	uint64_t lost_samples;
	uint64_t truncated_stacks;
	struct truncation_counts truncations;
	/*
	 * Chains of frame pointers in user space, and those that have no caller but are unmarked.
	 */
	uint64_t judged_stacks, callerless_stacks;
	/* Samples whose own address has no symbol. */
	uint64_t unresolved_samples;
	/* Null, or the end of the warning about those, as from nameless_explain(). */
	const char *unresolved_cause;
	/* Samples of an event that the recording does not describe. They are left out. */
	uint64_t stray_samples;
	/* Of the workload, as the kernel counted it. 0 unless the recording accounts for it. */
	uint64_t cpu_time_ns;
	/* How much of that the samples explain. The rest is under markers, unless it is slight. */
	double explained_percent;
	/* An estimate of the part of it that the recording caused, or 0 if that is slight. */
	uint64_t own_cost_ns;
	/* What was not sampled has no time of its own, so a filter by time has left it out. */
	bool omits_unsampled;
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

/* Any program has a few such stacks, from the libraries that it calls. */
static inline bool quality_lacks_frame_pointers(const struct quality *quality)
{
	return quality->callerless_stacks >= MAX(quality->judged_stacks / 5, 20U);
}

/* Says so if that many of an interpreter's stacks matter, as a recording ends and in reports. */
void quality_warn_of_unread_stacks(struct notes *notes, uint64_t unread, uint64_t samples);

/* Adds up the figures that are counted sample by sample. */
void quality_add(struct quality *sum, const struct quality *part);

void quality_free(struct quality *quality);
