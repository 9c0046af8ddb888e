/* Changes to a finished profile, as some flags of `perf report` ask for. */
#pragma once

#include "views/profile/profile.h"

#define LABEL_PARENT "parent"

/* A zeroed one changes nothing. They apply in this order. */
struct reshaping {
	/* Stacks keep only this many calls from the leaf, each with what was inlined into it. */
	unsigned int max_calls;
	/* A regular expression. LABEL_PARENT is the innermost function on a stack that matches. */
	const char *parent;
	/* These drop samples, and shares are then of the rest. */
	bool only_with_parent;
	bool only_resolved;
	/* Part of the leaf's name. */
	const char *name_part;
};

MUST_CHECK struct sonde_error *profile_reshape(struct profile *profile,
					       const struct reshaping *reshaping);
