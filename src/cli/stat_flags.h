/* What the user asked of `sonde stat`, and what follows from it. */
#pragma once

#include "cli/perf_flags.h"
#include "cli/targets.h"
#include "count/measure.h"
#include "event/filter.h"
#include "metric/set.h"
#include "views/stat/output/writers.h"

#define STAT_SHARES_ONLY_HERE \
	"--shared reads a leader on this machine, so it cannot go with --target"

#define STAT_ONLY_HERE "-D, --pre, --post and --sync work only on this machine"

struct stat_flags {
	string_vec events;
	event_filter_vec filters;
	string_vec metrics;
	bool topdown;
	/* 0 for all that there are. */
	unsigned int topdown_level;
	/* How often -d was given. */
	unsigned int detailed;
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
	struct perf_options perf;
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

static inline bool stat_flags_have_metrics(const struct stat_flags *flags)
{
	return flags->metrics.count || flags->topdown;
}

static inline bool stat_flags_need_this_machine(const struct stat_flags *flags)
{
	return flags->perf.delay_ns || flags->perf.before_run || flags->perf.after_run ||
	       flags->perf.syncs;
}

/* Whether some flag of perf's says how to write the counts. */
static inline bool stat_flags_shape_output(const struct stat_flags *flags)
{
	const struct perf_options *perf = &flags->perf;

	return perf->appends || perf->log_fd || perf->lists_runs || perf->plain_numbers ||
	       perf->metrics_only || perf->sums_up || perf->clears_screen;
}

/* Fills @list with those events and then the metrics' own, and makes it what @flags measure. */
MUST_CHECK struct sonde_error *stat_flags_choose(struct stat_flags *flags,
						 const struct machine *machine,
						 struct event_list *list,
						 struct metric_set *metrics);

MUST_CHECK struct sonde_error *stat_flags_format(const struct stat_flags *flags,
						 const struct stat_format **format);

/* Appends what is measured, such as "'make -j8'" or "process 12". */
void stat_flags_describe(const struct stat_flags *flags, struct buffer *subject);

extern const char *const stat_format_names[];
