/* Some of a profile's stacks in pprof's format, for a store of profiles. */
#pragma once

#include "base/buffer.h"
#include "views/profile/profile.h"

struct pprof_excerpt {
	const struct profile *profile;
	/* At least one, and all of one event. Their threads are left out. */
	const struct profile_entry *entries;
	size_t count;
	uint64_t start_wall_ns, duration_ns;
	/* Names and values in turn, for every sample. */
	const string_vec *labels;
};

/* Replaces @message, and does not compress it. The work does not grow with the whole profile. */
MUST_CHECK struct sonde_error *pprof_encode_excerpt(const struct pprof_excerpt *excerpt,
						    struct buffer *message);
