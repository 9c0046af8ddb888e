/* A profile's waits, each in one piece: a recording has a long one in slices. */
#pragma once

#include "replay/wait_labels.h"
#include "views/profile/profile.h"

struct whole_wait {
	/* Has its thread, its stack and its labels. */
	const struct profile_entry *entry;
	uint64_t length_ns;
};

typedef VEC(struct whole_wait) whole_wait_vec;

/* Adds to @needs what a profile of such a recording must have for the views of waits. */
void whole_waits_require(const struct meta *meta, struct sample_options *needs);

/* The times off the CPU, and those between a pair of the kernel's contention tracepoints. */
MUST_CHECK struct sonde_error *whole_waits_list(const struct profile *profile,
						whole_wait_vec *waits);

/* Null if @entry has no such label, or the profile has not kept it. */
const char *wait_label(const struct profile *profile, const struct profile_entry *entry,
		       const char *name);

static inline enum marker wait_marker(const struct profile *profile,
				      const struct profile_entry *entry)
{
	return profile_function_at(profile, entry->node)->type.marker;
}

bool wait_is_for_kernel_lock(const struct profile *profile, const struct profile_entry *entry);
