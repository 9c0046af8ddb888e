#include "cli/stat_flags.h"

#include "base/parse.h"
#include "cli/format.h"
#include "cli/scope_flags.h"
#include "event/parse.h"

#define DEFAULT_EVENTS \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
#define DETAILED_EVENTS "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"

#define FIELD(name) offsetof(struct stat_flags, name)

const char *const stat_format_names[] = { "text", "json", "csv", NULL };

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

static const struct flag event_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(events),
	  "events to count, separated by commas; see 'sonde list'" },
	{ 'd', "detailed", NULL, FLAG_ON, FIELD(detailed),
	  "also count loads and misses of the first and last data cache" },
	{ 0, "exact", NULL, FLAG_ON, FIELD(measure.exact),
	  "rerun the command until every event has had a counter to itself" },
	{ 'i', "no-inherit", NULL, FLAG_OFF, FIELD(measure.request.inherit),
	  "leave out the threads and processes that are started later" },
	{ 0, "shared", NULL, FLAG_ON, FIELD(shared),
	  "read the counters of 'sonde share'; by default, all of its events" },
	{ 0, "name", "NAME", FLAG_STRING, FIELD(leader), "with --shared, the leader to read from" },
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
		return flags->leader ? "--name needs --shared" : NULL;
	if (flags->devices.targets.count)
		return STAT_SHARES_ONLY_HERE;
	if (flags->measure.exact)
		return "--exact chooses which events run, so it cannot go with --shared";
	if (flags->per_core_type)
		return "--shared adds up the core types, so it cannot give a row for each";
	if (flags->scope.cgroups.count && (flags->per_cpu || cpu_set_count(&flags->scope.cpus)))
		return "--shared counts a cgroup on all CPUs together, so -G cannot go with -A or -C";
	return NULL;
}

/* Null if the flags go together. */
static const char *find_conflict(const struct stat_flags *flags)
{
	const struct measure_options *measure = &flags->measure;
	bool attached = scope_is_attached(&flags->scope);
	bool system_wide = scope_is_system_wide(&flags->scope);

	if (!measure->request.command && !attached && !system_wide)
		return "nothing to measure\ngive a command, as in 'sonde stat -- make', or one of "
		       "-p, -t, -a, -C and -G";
	if (!measure->request.command && measure->runs != 1)
		return "-r needs a command to repeat";
	if (!measure->request.command && measure->exact)
		return "--exact needs a command to rerun";
	if (measure->interval_ns && (measure->exact || measure->runs != 1))
		return "-I follows a single run, so it cannot go with -r or --exact";
	if (measure->interval_limit && !measure->interval_ns)
		return "--interval-count needs -I";
	if (flags->per_cpu && !system_wide)
		return "a row for each CPU needs -a, -C or -G";
	if (flags->per_thread && !attached)
		return "--per-thread needs -p or -t";
	return find_sharing_conflict(flags);
}

struct sonde_error *stat_flags_parse(const struct command *command, int argc, char **argv,
				     struct stat_flags *flags)
{
	struct measure_options *measure = &flags->measure;
	char **operands;

	measure->runs = 1;
	measure->request.inherit = true;
	TRY(command_parse(command, argc, argv, flags, &operands));
	TRY(scope_check(&flags->scope));
	measure->request.scope = &flags->scope;
	measure->request.command = *operands ? operands : NULL;
	measure->split = (flags->per_cpu ? SPLIT_CPU : 0) | (flags->per_thread ? SPLIT_THREAD : 0) |
			 (flags->per_core_type ? SPLIT_CORE_TYPE : 0) |
			 (flags->scope.cgroups.count ? SPLIT_CGROUP : 0);

	const char *conflict = find_conflict(flags);
	return conflict ? error_new(SONDE_ERROR_USAGE, "%s", conflict) : NULL;
}

void stat_flags_free(struct stat_flags *flags)
{
	vec_free(&flags->events);
	scope_free(&flags->scope);
	target_flags_free(&flags->devices);
}

struct sonde_error *stat_flags_events(const struct stat_flags *flags, const struct machine *machine,
				      struct event_list *list)
{
	vec_for_each (text, &flags->events)
		TRY(event_list_parse(list, machine, *text));
	if (!flags->events.count)
		TRY(event_list_parse(list, machine,
				     scope_is_system_wide(&flags->scope)
					     ? "cpu-clock," DEFAULT_EVENTS
					     : "task-clock," DEFAULT_EVENTS));
	return flags->detailed ? event_list_parse(list, machine, DETAILED_EVENTS) : NULL;
}

struct sonde_error *stat_flags_format(const struct stat_flags *flags,
				      const struct stat_format **format)
{
	static const struct stat_format *const formats[] = { &stat_text_format, &stat_json_format,
							     &stat_csv_format };
	int index;

	if (flags->separator && !flags->format) {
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

static void begin_item(struct buffer *subject)
{
	buffer_append_string(subject, subject->bytes.count ? ", " : "");
}

static void describe_scope(const struct scope *scope, struct buffer *subject)
{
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
