/* The flags that choose which samples of a recording count. */
#pragma once

#include "cli/command.h"
#include "views/profile/profile.h"

/* A zeroed one lets every sample through. */
struct filter_options {
	struct sample_filter filter;
	/* Some flag was given. */
	bool active;
	struct arena names;
};

/* Every filter. They fill a struct filter_options. */
extern const struct flag filter_flags[];

/* --focus, --ignore, --hide and --own alone, which fill a struct filter_options too. */
extern const struct flag stack_filter_flags[];

/* For commands that offer some of those flags, or spell them otherwise. */
MUST_CHECK flag_parser filter_parse_time, filter_parse_pids, filter_parse_tids, filter_parse_cpus,
	filter_parse_comms, filter_parse_dsos, filter_parse_symbols, filter_parse_label;

/* Rows of filter_flags, for such commands. A letter of 0 leaves only the long name. */
#define FILTER_FLAG(letter, name, value_name, help, parser)                       \
	{                                                                         \
		letter, name, value_name, FLAG_CUSTOM, 0, help, .parse = (parser) \
	}
#define FILTER_TIME_FLAG                                                                                                                  \
	FILTER_FLAG(                                                                                                                      \
		0, "time", "START,END",                                                                                                   \
		"seconds on the recording's clock, since its first event as in +1,+2.5, or "                                              \
		"times of day as in 14:03,14:05:30 or 2026-03-01T14:03,14:05; either may be left out; or a part, as in 10%-20% or 10%/2", \
		filter_parse_time)
#define FILTER_PIDS_FLAG(letter) \
	FILTER_FLAG(letter, "pid", "PIDS", "only these processes", filter_parse_pids)
#define FILTER_TIDS_FLAG(letter) \
	FILTER_FLAG(letter, "tid", "TIDS", "only these threads", filter_parse_tids)
#define FILTER_CPUS_FLAG \
	FILTER_FLAG('C', "cpu", "CPUS", "only these CPUs, as in 0,2-3", filter_parse_cpus)
#define FILTER_COMMS_FLAG(letter) \
	FILTER_FLAG(letter, "comms", "NAMES", "only threads with these names", filter_parse_comms)
#define FILTER_LABEL_FLAG                                                                                     \
	FILTER_FLAG(                                                                                          \
		0, "label", "LABEL=VALUE",                                                                    \
		"only samples with this label, as in state=running, user=ada or field:fd=3; may be repeated", \
		filter_parse_label)
#define FILTER_MACHINERY_FLAG                                                                          \
	{                                                                                              \
		0, "machinery", NULL, FLAG_ON,                                                         \
			offsetof(struct filter_options, filter.keeps_machinery),                       \
			"show an interpreter's own frames, beside those of the functions that it runs" \
	}

void filter_options_free(struct filter_options *options);
