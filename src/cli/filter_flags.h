/* The flags that choose which samples of a recording count. */
#pragma once

#include "analysis/profile.h"
#include "cli/command.h"

/* A zeroed one lets every sample through. */
struct filter_options {
	struct profile_filter filter;
	/* Some flag was given. */
	bool active;
	struct arena names;
};

/* --time, --pid, --tid, -C, -c, -d and -S, which fill a struct filter_options. */
extern const struct flag filter_flags[];

void filter_options_free(struct filter_options *options);
