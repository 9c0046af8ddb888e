/* What the user asked of `sonde stat`, and what follows from it. */
#pragma once

#include "cli/targets.h"
#include "count/measure.h"
#include "views/stat/output/writers.h"

#define STAT_SHARES_ONLY_HERE \
	"--shared reads a leader on this machine, so it cannot go with --target"

struct stat_flags {
	string_vec events;
	bool detailed;
	bool shared;
	const char *leader;
	struct scope scope;
	struct target_flags devices;
	bool per_cpu;
	bool per_thread;
	bool per_core_type;
	const char *format;
	const char *output_path;
	const char *separator;
	/* The flags fill in their parts; stat_flags_parse() adds the scope, command and split. */
	struct measure_options measure;
};

extern const struct flag_group stat_flag_groups[];

/* The value of -x, into a string. */
MUST_CHECK flag_parser stat_parse_separator;

/* Refuses flags that exclude each other. @flags is zeroed, and must not move afterwards. */
MUST_CHECK struct sonde_error *stat_flags_parse(const struct command *command, int argc,
						char **argv, struct stat_flags *flags);

void stat_flags_free(struct stat_flags *flags);

/* Appends the events that were named, or else the default ones. */
MUST_CHECK struct sonde_error *stat_flags_events(const struct stat_flags *flags,
						 const struct machine *machine,
						 struct event_list *list);

MUST_CHECK struct sonde_error *stat_flags_format(const struct stat_flags *flags,
						 const struct stat_format **format);

/* Appends what is measured, such as "'make -j8'" or "process 12". */
void stat_flags_describe(const struct stat_flags *flags, struct buffer *subject);

extern const char *const stat_format_names[];
