/* sonde top: a live profile of running tasks, a cgroup or a whole machine. */
#include <errno.h>
#include <poll.h>

#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/input_flags.h"
#include "cli/record_flags.h"
#include "cli/scope_flags.h"
#include "cli/source_flags.h"
#include "cli/view_flags.h"
#include "format/amount.h"
#include "format/style.h"
#include "tui/screen.h"
#include "tui/tui.h"
#include "views/profile/event_choice.h"

#define SHORTEST_INTERVAL_NS (50 * NS_PER_MS)
#define DEFAULT_WINDOW_NS (10 * NS_PER_SECOND)
#define DEFAULT_MIN_PERCENT 0.5

enum {
	WAIT_MS = 20
};

struct options {
	struct record_flags record;
	struct input_options input;
	struct filter_options filter;
	struct report report;
	uint64_t interval_ns, window_ns;
	bool inline_frames, prints_text, own_samples_only;
};

static void options_free(struct options *options)
{
	record_flags_free(&options->record);
	filter_options_free(&options->filter);
	vec_free(&options->report.events);
	vec_free(&options->report.annotate.paths.maps);
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag sampling_flags[] = {
	{ 'e', "event", "EVENTS", FLAG_STRINGS, FIELD(record.wishes.names),
	  "what to sample (default: cycles, or cpu-clock where there is no PMU)" },
	RECORD_FILTER_FLAG(FIELD(record)),
	RECORD_FREQUENCY_FLAG(FIELD(record)),
	RECORD_PERIOD_FLAG(FIELD(record)),
	{ 'g', NULL, NULL, FLAG_CUSTOM, FIELD(record.wishes.sampling.call_graph),
	  "sample stacks, as is the default", .parse = record_enable_call_graph },
	RECORD_CALL_GRAPH_FLAG(FIELD(record)),
	{ 0, "off-cpu", NULL, FLAG_ON, FIELD(record.wishes.sampling.off_cpu),
	  "also sample where threads wait" },
	RECORD_RING_FLAG(FIELD(record)),
	{ 'i', "no-inherit", NULL, FLAG_ON, FIELD(record.wishes.sampling.no_inherit),
	  "do not follow new threads and children" },
	{ 0, "duration", "TIME", FLAG_DURATION, FIELD(record.plan.duration_ns),
	  "stop after this long" },
	{ 0 },
};

static const struct flag view_flags[] = {
	{ 'd', "delay", "TIME", FLAG_DURATION, FIELD(interval_ns),
	  "the time between updates (default: 1 s)" },
	{ 0, "window", "TIME", FLAG_DURATION, FIELD(window_ns),
	  "show the samples of this much time; 0 for all (default: 10 s)" },
	{ 's', "sort", "KEYS", FLAG_CUSTOM, FIELD(report.rows.keys),
	  "what tells rows apart, as in 'sonde report' (default: comm,dso,sym)",
	  .parse = view_parse_sort },
	{ 0, "children", NULL, FLAG_ON, FIELD(report.rows.children),
	  "also count what each row calls, and sort by that" },
	{ 0, "no-children", NULL, FLAG_ON, FIELD(own_samples_only),
	  "count only each row's own samples, even with --off-cpu" },
	{ 0, "inline", NULL, FLAG_ON, FIELD(inline_frames),
	  "show inlined functions as frames of their own, which slows updates" },
	{ 0, "stdio", NULL, FLAG_ON, FIELD(prints_text),
	  "print each update as text, as happens when the output is no terminal" },
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(report.min_percent),
	  "leave smaller rows out of text (default: 0.5)", .parse = percent_parse },
	{ 0, "symfs", "DIR", FLAG_PATH, FIELD(input.symfs),
	  "look for binaries below this folder first" },
	{ 'k', "vmlinux", "FILE", FLAG_PATH, FIELD(input.vmlinux),
	  "the kernel's file, for its code and lines" },
	{ 0 },
};

static const struct flag name_flags[] = {
	FILTER_COMMS_FLAG(0),
	FILTER_FLAG(0, "dsos", "NAMES", "only samples taken in these libraries", filter_parse_dsos),
	FILTER_FLAG(0, "symbols", "NAMES", "only samples taken in these functions",
		    filter_parse_symbols),
	{ 0 },
};

static struct sonde_error *print_snapshot(struct report *report, struct live_profile *live)
{
	CLEANUP(live_snapshot_freep) struct live_snapshot *snapshot = NULL;

	TRY(live_profile_snapshot(live, &snapshot));
	report->profile = &snapshot->profile;
	report->events.count = 0;
	TRY(event_choose(report->profile, NULL, &report->events));
	report->columns = console_columns(stdout);
	report->colour = style_suits(stdout);
	report->is_verbose = console_verbosity() == VERBOSITY_VERBOSE;
	report->is_bare = console_verbosity() == VERBOSITY_QUIET;
	printf("== The last %s ==\n", amount_duration(snapshot->duration_ns).text);
	TRY((view_needs_columns(&report->layout) ? report_write_columns
						 : report_write_text)(stdout, report));
	putchar('\n');
	return fflush(stdout) == 0 ? NULL : error_os(errno, "cannot write to standard output");
}

static struct sonde_error *print_updates(struct report *report, struct live_profile *live)
{
	for (enum live_news news = LIVE_NOTHING; news != LIVE_ENDED;) {
		poll(&(struct pollfd){ live_profile_fd(live), POLLIN }, 1, WAIT_MS);
		TRY(live_profile_advance(live, &news));
		if (news == LIVE_DUE)
			TRY(print_snapshot(report, live));
	}
	return NULL;
}

static void describe_scope(const struct scope *scope, const char *url, struct buffer *title)
{
	vec_for_each (pid, &scope->pids)
		buffer_printf(title, "process %d ", *pid);
	vec_for_each (tid, &scope->tids)
		buffer_printf(title, "thread %d ", *tid);
	vec_for_each (cgroup, &scope->cgroups)
		buffer_printf(title, "cgroup %s ", *cgroup);
	if (!title->bytes.count)
		buffer_append_string(title,
				     cpu_set_count(&scope->cpus) ? "some CPUs " : "all CPUs ");
	if (url)
		buffer_printf(title, "on %s", url);
}

/* The last update stays on the terminal as text. */
static struct sonde_error *show(struct options *options, const struct target_turn *turn,
				const struct live_options *wanted)
{
	CLEANUP(live_profile_freep) struct live_profile *live = NULL;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	struct report *report = &options->report;

	describe_scope(&options->record.plan.scope, turn->target.url, &title);
	TRY(buffer_check(&title));
	report->path = buffer_string(&title);
	TRY(live_profile_start(wanted, &live));
	TRY(options->prints_text ? print_updates(report, live)
				 : tui_run(report, wanted->recording.notes, live));
	TRY(live_profile_stop(live));
	return print_snapshot(report, live);
}

static struct sonde_error *sample(struct options *options, const struct target_turn *turn,
				  struct notes *notes)
{
	struct live_options live = {
		.session = { &options->record.plan, &turn->target, .notes = notes },
		.recording = { .symfs = options->input.symfs,
			       .vmlinux = options->input.vmlinux,
			       .notes = notes },
		.profile = { .inline_frames = options->inline_frames,
			     .filter = options->filter.filter },
		.window_ns = options->window_ns,
		.interval_ns = options->interval_ns,
	};

	row_options_require(&options->report.rows, &live.profile);
	if (!options->prints_text)
		tui_require(&live.profile);
	options->record.plan.flatten_stacks = true;
	options->record.wishes.no_accounting = true;
	TRY(scope_find_processes(&options->record.plan.scope, &turn->target.machine, notes));
	TRY(record_choose_profile(&options->record, &turn->target.machine, notes));
	return show(options, turn, &live);
}

static struct sonde_error *run_on_target(const struct target_turn *turn, void *context,
					 int *status UNUSED)
{
	struct options *options = context;
	CLEANUP(notes_free)
	struct notes notes = console_notes(options->prints_text ? WARNINGS_AT_ONCE : WARNINGS_KEPT);

	notes.on_progress = NULL;
	notes.on_notice = NULL;
	if (!options->prints_text)
		notes.on_detail = NULL;
	struct sonde_error *error = sample(options, turn, &notes);
	if (!options->prints_text)
		console_print_warnings(&notes);
	return error;
}

static struct sonde_error *honour_perf_options(struct options *options)
{
	const struct perf_options *perf = &options->record.perf;
	CLEANUP(buffer_free) struct buffer extra_keys = { 0 };
	struct report *report = &options->report;

	options->record.wishes.user_only = perf->user_only;
	options->record.wishes.kernel_only = perf->kernel_only;
	if (perf->zeroes)
		options->window_ns = options->interval_ns;
	TRY(view_apply_layout(perf, report, &extra_keys));
	options->prints_text |= perf->is_hierarchy || perf->fields || perf->shows_period;
	options->own_samples_only |= perf->is_hierarchy;
	report->rows.children |= (report_figures(report) & REPORT_CHILDREN) != 0;
	if (!extra_keys.bytes.count)
		return NULL;
	if (!report->rows.keys.count)
		TRY(sort_keys_default(options->record.wishes.sampling.off_cpu, &report->rows.keys));
	return sort_keys_parse(buffer_string(&extra_keys), &report->rows.keys);
}

static struct sonde_error *settle(struct options *options)
{
	struct row_options *rows = &options->report.rows;
	struct scope *scope = &options->record.plan.scope;
	bool is_wall_clock = options->record.wishes.sampling.off_cpu;

	if (options->record.devices.targets.count > 1)
		return error_new(SONDE_ERROR_USAGE, "top shows one --target at a time");
	if (options->interval_ns < SHORTEST_INTERVAL_NS)
		return error_new(SONDE_ERROR_USAGE, "--delay must be at least 50ms");
	if (options->window_ns && options->window_ns < SHORTEST_INTERVAL_NS)
		return error_new(SONDE_ERROR_USAGE, "--window must be 0, or at least 50ms");
	for (size_t i = 0; i < rows->keys.count; i++)
		if (rows->keys.items[i].end != END_NONE)
			return error_new(SONDE_ERROR_USAGE, "--sort %s is for 'sonde report -b'",
					 rows->keys.items[i].name);
	if (sort_keys_find_extra_label(&rows->keys))
		return error_new(SONDE_ERROR_USAGE, "only 'sonde report' sorts by %s",
				 sort_keys_find_extra_label(&rows->keys));
	if (sort_keys_have(&rows->keys, FIELD_CPU))
		options->record.wishes.sampling.extra_fields |= PERF_SAMPLE_CPU;
	TRY(input_prepare(&options->input));
	scope->all_cpus |= !scope_is_attached(scope) && !scope_is_system_wide(scope);
	options->prints_text |= !screen_is_possible();
	rows->children = (rows->children || is_wall_clock) && !options->own_samples_only;
	return rows->keys.count ? NULL : sort_keys_default(is_wall_clock, &rows->keys);
}

extern const struct command top_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(options_free)
	struct options options = { .report.min_percent = DEFAULT_MIN_PERCENT,
				   .interval_ns = NS_PER_SECOND,
				   .window_ns = DEFAULT_WINDOW_NS };

	TRY(command_parse(&top_command, argc, argv, &options, NULL));
	TRY(honour_perf_options(&options));
	TRY(settle(&options));
	return targets_run(&options.record.devices, NULL, run_on_target, &options, status);
}

const struct command top_command = {
	.name = "top",
	.summary = "show where time goes right now",
	.description =
		"Samples what -p, -t, -C or -G name, or else the whole machine, and shows the\n"
		"last few seconds. Rows open into callers and callees, and functions into their\n"
		"code. Press ? for the keys.\n"
		"\n"
		"  sonde top -p 1234\n"
		"  sonde top -G system.slice --sort comm,pid\n"
		"  sonde top --target ssh://root@board",
	.groups =
		(const struct flag_group[]){
			{ "What to measure", scope_flags, FIELD(record.plan.scope) },
			{ "Sampling", sampling_flags, 0 },
			{ "Filters", name_flags, FIELD(filter) },
			{ "View", view_flags, 0 },
			{ "Filters on stacks", stack_filter_flags, FIELD(filter) },
			{ "Source code", source_flags, FIELD(report.annotate) },
			{ "Devices", target_flags, FIELD(record.devices) },
			{ 0 },
		},
	.perf_offset = FIELD(record.perf),
	.run = run,
};
