/* sonde sched timehist, latency and map: three views of what the scheduler did. */
#include "views/sched/output/writers.h"

#include <limits.h>

#include "base/outfile.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"

enum {
	TEXT_STACK_DEPTH = 5
};

struct options {
	struct filter_options filter;
	struct input_options input;
	const char *format;
	const char *output;
	/* The view can take its history part by part. */
	bool streams;

	struct timehist_options timehist;
	bool with_stacks;
	bool summary_only;
	bool with_summary;
	struct latency_options latency;
	bool is_compact;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
	vec_free(&options->latency.sort_keys);
}

typedef struct sonde_error *view_writer(const struct options *options,
					struct sched_history *history, bool as_json, FILE *stream);

/* JSON has an array for each kind of row, and these times can be placed only by the last event. */
static bool can_stream(const struct options *options, bool as_json)
{
	const struct sample_filter *filter = &options->filter.filter;

	return options->streams && (!as_json || options->summary_only) &&
	       !filter_has_percentages(filter) && !filter_has_time_of_day(filter);
}

static struct sonde_error *show(struct options *options, view_writer *write_view)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(sched_history_free) struct sched_history history = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	int format;

	TRY(format_choose(text_or_json, options->format, options->output, &format));
	TRY(input_check_output(&options->input, options->output));
	TRY(outfile_open(&file, options->output));
	TRY(input_open(&options->input, &notes, &recording));

	struct sched_history_options wanted = { options->with_stacks && !options->summary_only,
						can_stream(options, format != 0) };

	TRY(sched_history_read(recording, wanted, &history));
	if (sched_events_count(&history.events))
		TRY(filter_place_time(&options->filter.filter, &recording->meta->clock,
				      history.events.first_ns, history.events.last_ns));
	TRY(write_view(options, &history, format != 0, file.stream));
	TRY(outfile_commit(&file));
	console_print_warnings(&notes);
	return NULL;
}

static struct sonde_error *write_timehist(const struct options *options,
					  struct sched_history *history, bool as_json, FILE *stream)
{
	CLEANUP(sched_summary_free) struct sched_summary summary = { 0 };
	struct timehist timehist = { history, &options->filter.filter, options->timehist,
				     .has_rows = !options->summary_only,
				     .jobs = options->input.jobs };

	if (timehist.options.max_stack == UINT_MAX && !as_json)
		timehist.options.max_stack = TEXT_STACK_DEPTH;
	if (options->summary_only || options->with_summary)
		timehist.summary = &summary;
	return (as_json ? timehist_write_json : timehist_write_text)(&timehist, stream);
}

static struct sonde_error *write_latency(const struct options *options,
					 struct sched_history *history, bool as_json, FILE *stream)
{
	CLEANUP(vec_free) latency_row_vec rows = { 0 };

	TRY(sched_rank_latency(history, &options->filter.filter, &options->latency, &rows));

	struct latency_report report = { history, rows };
	if (!as_json)
		return latency_write_text(&report, stream);
	latency_write_json(&report, stream);
	return NULL;
}

static struct sonde_error *write_map(const struct options *options, struct sched_history *history,
				     bool as_json, FILE *stream)
{
	struct map_report report = { history, &options->filter.filter, options->is_compact };

	return (as_json ? map_write_json : map_write_text)(&report, stream);
}

extern const struct command sched_timehist_command, sched_latency_command, sched_map_command;

static struct sonde_error *run_timehist(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .streams = true,
				   .with_stacks = true,
				   .timehist.max_stack = UINT_MAX };

	TRY(command_parse(&sched_timehist_command, argc, argv, &options, NULL));
	return show(&options, write_timehist);
}

static struct sonde_error *run_latency(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free) struct options options = { 0 };

	TRY(command_parse(&sched_latency_command, argc, argv, &options, NULL));
	return show(&options, write_latency);
}

static struct sonde_error *run_map(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free) struct options options = { 0 };

	TRY(command_parse(&sched_map_command, argc, argv, &options, NULL));
	return show(&options, write_map);
}

static struct sonde_error *parse_sort_keys(const char *value, void *field)
{
	static const char *const names[LATENCY_FIGURES + 1] = {
		"runtime", "switch", "total", "avg", "p50", "p95", "p99", "max"
	};
	CLEANUP(freep) char *words = strdup(value);
	int_vec *keys = field;
	char *rest = words;
	int key;

	if (!words)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest));) {
		TRY(choice_parse(word, names, &key));
		TRY(vec_push(keys, key));
	}
	return keys->count ? NULL : error_new(SONDE_ERROR_USAGE, "no key is given");
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), text_or_json),
	OUTPUT_FLAG(FIELD(output)),
	{ 0 },
};

static const struct flag timehist_flags[] = {
	{ 's', "summary", NULL, FLAG_ON, FIELD(summary_only),
	  "only the totals for each thread and CPU" },
	{ 'S', "with-summary", NULL, FLAG_ON, FIELD(with_summary),
	  "the totals after the switches" },
	{ 'w', "wakeups", NULL, FLAG_ON, FIELD(timehist.wakeups), "also who woke whom" },
	{ 'M', "migrations", NULL, FLAG_ON, FIELD(timehist.migrations),
	  "also the moves between CPUs" },
	{ 0, "state", NULL, FLAG_ON, FIELD(timehist.state),
	  "the state that each task leaves in; the totals are then of waits" },
	{ 'n', "next", NULL, FLAG_ON, FIELD(timehist.next), "the task that takes over the CPU" },
	{ 'V', "cpu-visual", NULL, FLAG_ON, FIELD(timehist.cpu_visual),
	  "a column for each CPU: s is a switch, i the end of idling, m a migration" },
	{ 'g', "call-graph", NULL, FLAG_ON, FIELD(with_stacks),
	  "where each task stopped, if stacks were recorded (default)" },
	{ 0, "no-call-graph", NULL, FLAG_OFF, FIELD(with_stacks), "leave that out" },
	{ 0, "max-stack", "N", FLAG_UINT, FIELD(timehist.max_stack),
	  "at most this many functions of a stack (default: 5 in text, all in JSON)" },
	{ 0 },
};

static const struct flag latency_flags[] = {
	{ 's', "sort", "KEYS", FLAG_CUSTOM, FIELD(latency.sort_keys),
	  "any of avg (default), max, p50, p95, p99, total, switch and runtime",
	  .parse = parse_sort_keys },
	{ 'p', "pids", NULL, FLAG_ON, FIELD(latency.by_thread),
	  "a row for each thread, not for each name" },
	{ 0, "CPU", "CPUS", FLAG_CUSTOM, FIELD(filter), "the same as --cpu",
	  .parse = filter_parse_cpus },
	{ 0 },
};

static const struct flag map_flags[] = {
	{ 0, "compact", NULL, FLAG_ON, FIELD(is_compact), "leave out the CPUs that never switch" },
	{ 0, "cpus", "CPUS", FLAG_CUSTOM, FIELD(filter), "the same as --cpu",
	  .parse = filter_parse_cpus },
	{ 0, "task-name", "NAMES", FLAG_CUSTOM, FIELD(filter), "the same as --comms",
	  .parse = filter_parse_comms },
	{ 0 },
};

/* In latency, -p has another meaning, so there the list starts one later. */
static const struct flag sched_filter_flags[] = {
	FILTER_PIDS_FLAG('p'), FILTER_TIDS_FLAG('t'), FILTER_COMMS_FLAG('c'),
	FILTER_CPUS_FLAG,      FILTER_TIME_FLAG,      { 0 },
};

const struct command sched_timehist_command = {
	.name = "sched timehist",
	.summary = "show each task switch with its wait, delay and run time",
	.description =
		"Reads a recording from 'sonde sched record' or 'perf sched record', and prints a\n"
		"row each time that a task leaves a CPU:\n"
		"\n"
		"  wait time  from when it last left a CPU until it got this one\n"
		"  sch delay  the part of that after its wakeup; 0 if it had been preempted\n"
		"  run time   how long it then ran\n"
		"\n"
		"A time is shown as - if it began before the recording or events in it were lost.\n"
		"\n"
		"  sonde sched timehist -w --state -p 1234\n"
		"  sonde sched timehist -s --time +1,+2",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "What to show", timehist_flags, 0 },
			{ "Filters", sched_filter_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run_timehist,
};

const struct command sched_latency_command = {
	.name = "sched latency",
	.summary = "rank tasks by how long they waited for a CPU",
	.description =
		"Reads a recording from 'sonde sched record' or 'perf sched record'. A delay\n"
		"lasts from a task's wakeup or preemption until it gets a CPU. Each row gives the\n"
		"percentiles of its delays, and the moment of the worst.\n"
		"\n"
		"  sonde sched latency --sort max\n"
		"  sonde sched latency -p -c postgres",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "Rows", latency_flags, 0 },
			{ "Filters", sched_filter_flags + 1, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run_latency,
};

const struct command sched_map_command = {
	.name = "sched map",
	.summary = "show what every CPU runs, at each task switch",
	.description =
		"Reads a recording from 'sonde sched record' or 'perf sched record', and prints a\n"
		"row for each switch, with a column for each CPU. A * marks the CPU that\n"
		"switches, and a dot one that is idle. Each thread has a short name, which is\n"
		"explained where it first appears.\n"
		"\n"
		"  sonde sched map --time +1,+1.01\n"
		"  sonde sched map -c postgres",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "What to show", map_flags, 0 },
			{ "Filters", sched_filter_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run_map,
};
