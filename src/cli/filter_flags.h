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

/* For commands that offer some of those flags, or spell them otherwise. */
MUST_CHECK flag_parser filter_parse_time, filter_parse_pids, filter_parse_tids, filter_parse_cpus,
	filter_parse_comms, filter_parse_dsos, filter_parse_symbols;

void filter_options_free(struct filter_options *options);
