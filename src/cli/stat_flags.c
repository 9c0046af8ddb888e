#include "cli/stat_flags.h"

#include "base/parse.h"
#include "cli/format.h"
#include "cli/scope_flags.h"
#include "count/tool_events.h"
#include "event/modifiers.h"
#include "event/parse.h"

#define DEFAULT_EVENTS \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

/* What each -d adds. */
static const char *const detailed_events[] = {
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	"L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

#define FIELD(name) offsetof(struct stat_flags, name)

const char *const stat_format_names[] = { "text", "json", "csv", "perf", "perf-json", NULL };

static struct sonde_error *parse_milliseconds(const char *value, void *field)
{
	uint64_t *duration_ns = field;

	if (!parse_duration(value, NS_PER_MS, duration_ns) ||
	    (*duration_ns && *duration_ns < NS_PER_MS))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not a time of at least 1 ms, such as 100 or 2s", value);
	return NULL;
}

struct sonde_error *stat_parse_separator(const char *value, void *field)
{
	if (!*value || strpbrk(value, "\"\r\n"))
		return error_new(SONDE_ERROR_USAGE,
				 "a separator cannot be empty, a quote or a line break");
	*(const char **)field = strcmp(value, "\\t") == 0 ? "\t" : value;
	return NULL;
}

static struct sonde_error *parse_filter(const char *value, void *field)
{
	struct stat_flags *flags = field;

	return event_filters_add(&flags->filters, &flags->events, value);
}

static struct sonde_error *count_uses(const char *value UNUSED, void *field)
{
	++*(unsigned int *)field;
	return NULL;
}

static const struct flag event_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events),
	  "events to count, separated by commas; see 'sonde list'" },
	{ 0, "filter", "EXPR", FLAG_CUSTOM, 0,
	  "have the kernel filter the tracepoints of the last -e, as in 'count > 4096'",
	  .parse = parse_filter },
	{ 'M', "metrics", "METRICS", FLAG_STRINGS, FIELD(metrics),
	  "metrics or groups of them, separated by commas; see 'sonde list metric'" },
	{ 0, "topdown", NULL, FLAG_ON, FIELD(topdown),
	  "say what limits the program, by the CPU vendor's top-down method" },
	{ 0, "td-level", "N", FLAG_UINT, FIELD(topdown_level),
	  "with --topdown, 1 leaves out level 2, and so needs fewer counters" },
	{ 'd', "detailed", NULL, FLAG_CUSTOM, FIELD(detailed),
	  "also count loads and misses of the first and last data cache; -dd adds TLBs and the instruction cache, and -ddd prefetches",
	  .parse = count_uses },
	{ 0, "exact", NULL, FLAG_ON, FIELD(measure.exact),
	  "rerun the command until every event has had a counter to itself" },
	{ 'i', "no-inherit", NULL, FLAG_OFF, FIELD(measure.request.inherit),
	  "leave out the threads and processes that are started later" },
	{ 0, "shared", NULL, FLAG_ON, FIELD(shared),
	  "read the counters of 'sonde share'; by default, all of its events; --name then picks the leader" },
	{ 0 },
};

static const struct flag split_flags[] = {
	{ 'A', "no-aggr", NULL, FLAG_ON, FIELD(per_cpu), "a row for each CPU, with -a, -C or -G" },
	{ 0, "per-cpu", NULL, FLAG_ON, FIELD(per_cpu), "the same as -A" },
	{ 0, "per-thread", NULL, FLAG_ON, FIELD(per_thread),
	  "a row for each thread, with -p or -t" },
	{ 0, "per-core-type", NULL, FLAG_ON, FIELD(per_core_type),
	  "a row for each kind of core, on big.LITTLE and hybrid CPUs" },
	{ 0, "no-merge", NULL, FLAG_ON, FIELD(per_core_type), "the same as --per-core-type" },
	{ 0 },
};

static const struct flag time_flags[] = {
	{ 'I', "interval-print", "MS", FLAG_CUSTOM, FIELD(measure.interval_ns),
	  "print the counts of every MS milliseconds", .parse = parse_milliseconds },
	{ 0, "interval-count", "N", FLAG_UINT, FIELD(measure.interval_limit),
	  "stop after N intervals" },
	{ 0, "timeout", "MS", FLAG_CUSTOM, FIELD(measure.timeout_ns), "stop after MS milliseconds",
	  .parse = parse_milliseconds },
	{ 'r', "repeat", "N", FLAG_UINT, FIELD(measure.runs),
	  "run the command N times and give means and spreads; 0 is until Ctrl-C" },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), stat_format_names),
	{ 'x', "field-separator", "SEP", FLAG_CUSTOM, FIELD(separator),
	  "write the columns of 'perf stat -x'", .parse = stat_parse_separator },
	{ 'o', "output", "FILE", FLAG_PATH, FIELD(output_path),
	  "write here, not to standard error; - is standard output" },
	{ 0 },
};

const struct flag_group stat_flag_groups[] = {
	{ "What to count", event_flags },
	{ "What to measure", scope_flags, FIELD(scope) },
	{ "Splits", split_flags },
	{ "Intervals and repeats", time_flags },
	{ "Output", output_flags },
	{ "Devices", target_flags, FIELD(devices) },
	{ 0 },
};

static const char *find_sharing_conflict(const struct stat_flags *flags)
{
	if (!flags->shared)
		return NULL;
	if (flags->devices.targets.count)
		return STAT_SHARES_ONLY_HERE;
	if (flags->filters.count)
		return "--shared reads counters that are open already, so it cannot go with --filter";
	if (flags->measure.exact)
		return "--exact chooses which events run, so it cannot go with --shared";
	if (stat_flags_have_metrics(flags))
		return "-M and --topdown choose their own groups, so they cannot go with --shared";
	if (flags->per_core_type)
		return "--shared adds up the core types, so it cannot give a row for each";
	if (flags->scope.cgroups.count &&
	    (flags->measure.split & SPLIT_CPU || cpu_set_count(&flags->scope.cpus)))
		return "--shared counts a cgroup on all CPUs together, so -G cannot go with -A or -C";
	return NULL;
}

static const char *find_perf_conflict(const struct stat_flags *flags)
{
	const struct perf_options *perf = &flags->perf;

	if (flags->devices.targets.count && stat_flags_need_this_machine(flags))
		return STAT_ONLY_HERE;
	if (perf->cpu_grouping && (flags->per_cpu || !scope_is_system_wide(&flags->scope)))
		return "--per-core, --per-socket and their like need -a or -C, and cannot go with -A";
	if (perf->counts_nothing &&
	    (flags->events.count || flags->detailed || stat_flags_have_metrics(flags) ||
	     flags->shared || flags->measure.exact))
		return "--null counts nothing, so it cannot go with -e, -d, -M, --topdown, --shared or --exact";
	if (flags->shared && (perf->user_only || perf->kernel_only))
		return "--shared reads counters that are open already, so they cannot be confined";
	if (perf->log_fd && flags->output_path)
		return "--log-fd and -o both say where to write";
	if (perf->lists_runs && flags->measure.runs == 1)
		return "--table needs -r";
	return NULL;
}

/* Null if the flags go together. */
static const char *find_conflict(const struct stat_flags *flags)
{
	const struct measure_options *measure = &flags->measure;
	bool attached = scope_is_attached(&flags->scope);
	bool system_wide = scope_is_system_wide(&flags->scope);

	if (!measure->request.command && measure->runs != 1)
		return "-r needs a command to repeat";
	if (!measure->request.command && measure->exact)
		return "--exact needs a command to rerun";
	if (measure->interval_ns && (measure->exact || measure->runs != 1))
		return "-I follows a single run, so it cannot go with -r or --exact";
	if (measure->interval_limit && !measure->interval_ns)
		return "--interval-count needs -I";
	if (flags->topdown_level && !flags->topdown)
		return "--td-level needs --topdown";
	if (flags->topdown_level > TOPDOWN_LEVELS)
		return "--td-level is 1 or 2; -M takes the deeper metrics of a vendor's tables";
	if (flags->per_cpu && !system_wide)
		return "a row for each CPU needs -a, -C or -G";
	if (flags->per_thread && !attached)
		return "--per-thread needs -p or -t";
	return find_sharing_conflict(flags) ?: find_perf_conflict(flags);
}

struct sonde_error *stat_flags_parse(const struct command *command, int argc, char **argv,
				     struct stat_flags *flags)
{
	struct measure_options *measure = &flags->measure;
	char **operands;

	measure->runs = 1;
	measure->request.inherit = true;
	TRY(command_parse(command, argc, argv, flags, &operands));
	if (flags->shared)
		flags->leader = TAKE(flags->scope.name_pattern);
	if (flags->devices.app)
		flags->scope.app = flags->devices.app;
	TRY(scope_check(&flags->scope));
	if (!*operands)
		scope_default_to_machine(&flags->scope);
	vec_for_each (text, &flags->events)
		TRY(tool_events_substitute(*text, &flags->scope.arena, text));
	measure->request.scope = &flags->scope;
	measure->request.command = *operands ? operands : NULL;
	measure->delay_ns = flags->perf.delay_ns;
	measure->keeps_raw = flags->perf.keeps_raw;
	measure->split = (flags->per_cpu || flags->perf.cpu_grouping ? SPLIT_CPU : 0) |
			 (flags->per_thread ? SPLIT_THREAD : 0) |
			 (flags->per_core_type ? SPLIT_CORE_TYPE : 0) |
			 (flags->scope.cgroups.count ? SPLIT_CGROUP : 0);

	const char *conflict = find_conflict(flags);
	return conflict ? error_new(SONDE_ERROR_USAGE, "%s", conflict) : NULL;
}

void stat_flags_free(struct stat_flags *flags)
{
	vec_free(&flags->events);
	vec_free(&flags->filters);
	vec_free(&flags->metrics);
	scope_free(&flags->scope);
	target_flags_free(&flags->devices);
}

struct sonde_error *stat_flags_events(const struct stat_flags *flags, const struct machine *machine,
				      struct event_list *list)
{
	if (flags->perf.counts_nothing)
		return NULL;
	TRY(event_list_parse_filtered(list, machine, &flags->events, &flags->filters));
	if (!flags->events.count)
		TRY(event_list_parse(list, machine,
				     scope_is_system_wide(&flags->scope) ? "cpu-clock"
									 : "task-clock"));
	/* They would take counters from the metrics. */
	if (!flags->events.count && !stat_flags_have_metrics(flags))
		TRY(event_list_parse(list, machine, DEFAULT_EVENTS));
	for (size_t i = 0; i < MIN(flags->detailed, ARRAY_SIZE(detailed_events)); i++)
		TRY(event_list_parse(list, machine, detailed_events[i]));
	return event_list_confine(list, flags->perf.user_only, flags->perf.kernel_only);
}

struct sonde_error *stat_flags_choose(struct stat_flags *flags, const struct machine *machine,
				      struct event_list *list, struct metric_set *metrics)
{
	const struct scope *scope = &flags->scope;
	struct metric_request request = {
		.names = flags->metrics,
		.topdown_levels = flags->topdown ? flags->topdown_level ?: TOPDOWN_LEVELS : 0,
		.covers_cores = scope->all_cpus && !cpu_set_count(&scope->cpus) &&
				!scope->cgroups.count && !flags->per_cpu,
		.notes = flags->measure.request.notes,
	};

	TRY(stat_flags_events(flags, machine, list));
	TRY(metric_set_open(metrics, machine, &request, list));
	TRY(event_list_confine(list, flags->perf.user_only, flags->perf.kernel_only));
	flags->measure.request.events = list;
	/* Time on another core type is no fault of a metric's events, and its own row shows it. */
	if (metric_set_is_hybrid(metrics))
		flags->measure.first_quiet_request = metrics->first_request;
	return NULL;
}

static struct sonde_error *choose_format(const struct stat_flags *flags,
					 const struct stat_format **format)
{
	static const struct stat_format *const formats[] = { &stat_text_format, &stat_json_format,
							     &stat_csv_format,
							     &stat_perf_text_format,
							     &stat_perf_json_format };
	int index;

	if (flags->separator && (!flags->format || strcmp(flags->format, "perf") == 0)) {
		*format = &stat_columns_format;
		return NULL;
	}
	TRY(format_choose(stat_format_names, flags->format, flags->output_path, &index));
	*format = formats[index];
	if (flags->separator && *format != &stat_csv_format)
		return error_new(SONDE_ERROR_USAGE, "-x cannot go with --format %s",
				 stat_format_names[index]);
	return NULL;
}

struct sonde_error *stat_flags_format(const struct stat_flags *flags,
				      const struct stat_format **format)
{
	TRY(choose_format(flags, format));
	if (!flags->perf.metrics_only)
		return NULL;
	if (*format == &stat_json_format || *format == &stat_csv_format)
		return error_new(SONDE_ERROR_USAGE, "--metric-only is for text, -x and -j");
	*format = *format == &stat_perf_json_format ? &stat_metrics_json_format
						    : &stat_metrics_format;
	return NULL;
}

static void begin_item(struct buffer *subject)
{
	buffer_append_string(subject, subject->bytes.count ? ", " : "");
}

static void describe_scope(const struct scope *scope, struct buffer *subject)
{
	if (scope->app) {
		buffer_printf(subject, "app %s", scope->app);
		return;
	}
	vec_for_each (pid, &scope->pids) {
		begin_item(subject);
		buffer_printf(subject, "process %d", *pid);
	}
	vec_for_each (tid, &scope->tids) {
		begin_item(subject);
		buffer_printf(subject, "thread %d", *tid);
	}
	vec_for_each (cgroup, &scope->cgroups) {
		begin_item(subject);
		buffer_printf(subject, "cgroup %s", *cgroup);
	}
	if (cpu_set_count(&scope->cpus)) {
		buffer_append_string(subject, subject->bytes.count ? " on CPU " : "CPU ");
		cpu_set_format(&scope->cpus, subject);
	} else if (scope->all_cpus && !subject->bytes.count) {
		buffer_append_string(subject, "the whole system");
	}
}

void stat_flags_describe(const struct stat_flags *flags, struct buffer *subject)
{
	char *const *command = flags->measure.request.command;

	describe_scope(&flags->scope, subject);
	if (!command)
		return;
	buffer_append_string(subject, subject->bytes.count ? " during '" : "'");
	for (; *command; command++)
		buffer_printf(subject, "%s%c", *command, command[1] ? ' ' : '\'');
}
