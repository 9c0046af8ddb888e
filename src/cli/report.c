/* sonde report: where a recording's samples fell, in any of several formats. */
#include "output/report.h"
#include "analysis/similar_names.h"
#include "base/outfile.h"
#include "base/parse.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/event_choice.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/source_flags.h"
#include "cli/tui/screen.h"
#include "cli/tui/tui.h"
#include "cli/view_flags.h"
#include "perfdata/wall_clock.h"
#include "replay/command_line.h"

#define DEFAULT_GRAPH_PERCENT 0.5
/* On a terminal, thousands of rows of nearly nothing would scroll the answer away. */
#define TERMINAL_MIN_PERCENT 0.25

struct report_format {
	report_writer *write;
	/* Set once it is chosen. */
	const char *name;
	/* It has rows, so sort keys and the like apply. Otherwise it has whole stacks. */
	bool has_rows;
	bool has_graphs;
	bool one_event;
	bool shows_warnings;
	/* It has each sample with its time. */
	bool has_samples;
	bool has_code;
	/* It has the address and the line of every frame. */
	bool has_lines;
};

static const char *const format_names[] = { "text", "json",  "csv",     "folded", "svg",
					    "html", "pprof", "firefox", NULL };

/* In the order of their names. */
static const struct report_format formats[] = {
	{ report_write_text, .has_rows = true, .has_graphs = true, .shows_warnings = true },
	{ report_write_json, .has_rows = true, .has_graphs = true, .shows_warnings = true },
	{ report_write_csv, .has_rows = true },
	{ report_write_folded, .one_event = true },
	{ report_write_svg, .one_event = true, .shows_warnings = true },
	{ report_write_html, .shows_warnings = true, .has_samples = true, .has_code = true },
	{ report_write_pprof, .has_lines = true },
	{ report_write_firefox, .one_event = true, .has_samples = true, .has_lines = true },
};

static const struct report_format tui_format = { .name = "--tui",
						 .has_rows = true,
						 .has_graphs = true };

enum children_choice {
	CHILDREN_WITH_GRAPH,
	CHILDREN_YES,
	CHILDREN_NO
};

struct options {
	struct input_options input;
	struct filter_options filter;
	struct report report;
	enum children_choice children;
	bool inline_frames;
	bool memory_mode;
	bool browses;
	bool shows_arguments;
	const char *event;
	const char *format;
	const char *output;
	struct browser browser;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
	vec_free(&options->report.events);
	vec_free(&options->report.annotate.paths.maps);
	browser_free(&options->browser);
}

static struct sonde_error *choose_children(const char *value UNUSED, void *field)
{
	*(enum children_choice *)field = CHILDREN_YES;
	return NULL;
}

static struct sonde_error *choose_no_children(const char *value UNUSED, void *field)
{
	*(enum children_choice *)field = CHILDREN_NO;
	return NULL;
}

/* perf's "graph,0.5,caller", with any of the parts left out. */
static struct sonde_error *parse_graph(const char *value, void *field)
{
	static const char *const words[] = { "none", "caller", "callee", "graph", NULL };
	CLEANUP(freep) char *parts = strdup(value);
	struct graph_options *graph = field;
	char *rest = parts;

	if (!parts)
		return error_no_memory();
	graph->order = GRAPH_CALLER;
	for (const char *part; (part = strtok_r(rest, ", ", &rest));) {
		int index;

		if (strchr("0123456789.", *part)) {
			TRY(percent_parse(part, &graph->min_percent));
			continue;
		}
		TRY(choice_parse(part, words, &index));
		if (index <= GRAPH_CALLEE)
			graph->order = index;
	}
	return NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag view_flags[] = {
	{ 's', "sort", "KEYS", FLAG_CUSTOM, FIELD(report.rows.keys),
	  "what tells rows apart: comm, pid, tid, cpu, state, dso, sym, srcfile, srcline; "
	  "for memory samples also mem, snoop, tlb, locked, symbol_daddr, dso_daddr "
	  "(default: comm,dso,sym)",
	  .parse = view_parse_sort },
	{ 0, "children", NULL, FLAG_CUSTOM, FIELD(children),
	  "also count what each row calls, and sort by that (default with -g)",
	  .parse = choose_children },
	{ 0, "no-children", NULL, FLAG_CUSTOM, FIELD(children), "count only each row's own samples",
	  .parse = choose_no_children },
	{ 'g', "call-graph", "ORDER[,MIN]", FLAG_CUSTOM, FIELD(report.graph),
	  "a tree under each row: caller (downwards), callee (upwards) or none, without branches "
	  "below MIN percent (default: 0.5)",
	  .parse = parse_graph },
	{ 0, "inline", NULL, FLAG_ON, FIELD(inline_frames),
	  "show inlined functions as frames of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(inline_frames),
	  "count them with the function that they are in" },
	{ 'b', "branch-stack", NULL, FLAG_ON, FIELD(report.rows.branches),
	  "count taken branches; dso, sym and srcline also come with _from and _to" },
	{ 0, "no-branch-stack", NULL, FLAG_OFF, FIELD(report.rows.branches),
	  "count samples (default)" },
	{ 0, "mem-mode", NULL, FLAG_ON, FIELD(memory_mode),
	  "weigh memory samples by their latency, and sort by memory level and data" },
	EVENT_FLAG(FIELD(event)),
	WEIGHT_FLAG(FIELD(report.rows.weight)),
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(report.min_percent),
	  "leave out smaller rows (default: 0.25 for text on a terminal, otherwise 0)",
	  .parse = percent_parse },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), format_names),
	OUTPUT_FLAG(FIELD(output)),
	BROWSER_FLAG(FIELD(browser)),
	COMMAND_LINE_FLAG(FIELD(shows_arguments)),
	{ 0, "tui", NULL, FLAG_ON, FIELD(browses), "browse the profile in the terminal" },
	{ 0, "width", "COLUMNS", FLAG_UINT, FIELD(report.columns),
	  "shorten names to fit text into this width (default: the terminal's)" },
	{ 0, "full-source-path", NULL, FLAG_ON, FIELD(report.rows.full_paths),
	  "give source files with their folders" },
	{ 0 },
};

static struct sonde_error *check_tui(const struct options *options)
{
	if (options->format || options->output || options->report.rows.branches)
		return error_new(SONDE_ERROR_USAGE,
				 "--tui cannot be combined with --format, -o, --open or -b");
	if (!screen_is_possible())
		return error_new(SONDE_ERROR_USAGE,
				 "--tui needs standard output to be a terminal, with TERM set\n"
				 "leave it out for a report as text");
	return NULL;
}

static struct sonde_error *choose_format(const struct options *options,
					 struct report_format *format)
{
	int index;

	if (options->browses) {
		*format = tui_format;
		return check_tui(options);
	}
	TRY(format_choose(format_names, options->format, options->output, &index));
	*format = formats[index];
	format->name = format_names[index];
	return NULL;
}

static struct sonde_error *check_branch_view(const struct report *report,
					     const struct report_format *format)
{
	const struct row_options *rows = &report->rows;

	for (size_t i = 0; i < rows->keys.count; i++)
		if (rows->keys.items[i]->end != END_NONE && !rows->branches)
			return error_new(SONDE_ERROR_USAGE, "--sort %s needs -b",
					 rows->keys.items[i]->name);
	if (!rows->branches)
		return NULL;
	if (!format->has_rows)
		return error_new(SONDE_ERROR_USAGE, "-b makes a table, which %s cannot hold",
				 format->name);
	if (rows->children || report->graph.order != GRAPH_NONE)
		return error_new(SONDE_ERROR_USAGE, "-b cannot be combined with --children or -g");
	if (sort_keys_have(&rows->keys, FIELD_CPU))
		return error_new(SONDE_ERROR_USAGE, "-b cannot sort by cpu; choose CPUs with -C");
	if (sort_keys_have_memory(&rows->keys))
		return error_new(SONDE_ERROR_USAGE, "-b counts branches, which touch no memory");
	return NULL;
}

static struct sonde_error *check_memory_view(const struct options *options, const struct meta *meta)
{
	const struct sort_keys *keys = &options->report.rows.keys;
	const char *missing = NULL;
	uint64_t fields = 0;

	vec_for_each (event, &meta->events)
		fields |= event->attr.sample_type;
	if (options->memory_mode && !(fields & PERF_SAMPLE_WEIGHT_TYPE))
		missing = "latencies";
	if (sort_keys_have(keys, FIELD_SOURCE) && !(fields & PERF_SAMPLE_DATA_SRC))
		missing = "data sources";
	if (sort_keys_have_data(keys) && !(fields & PERF_SAMPLE_ADDR))
		missing = "data addresses";
	if (!missing)
		return NULL;
	return error_new(
		SONDE_ERROR_UNSUPPORTED,
		"%s has no %s\nrecord them with 'sonde c2c record' or 'sonde record -d -W'",
		input_path(&options->input), missing);
}

/* Settles the defaults that depend on other flags, and on the recording. */
static struct sonde_error *settle_view(struct options *options, const struct report_format *format,
				       const struct meta *meta)
{
	struct report *report = &options->report;
	struct row_options *rows = &report->rows;
	/* All waiting is in a few made-up functions, so it is their callers that matter. */
	bool is_wall_clock = meta_number(meta, FACT_WALL_CLOCK);
	bool has_graph = report->graph.order != GRAPH_NONE;

	rows->children = options->children == CHILDREN_YES ||
			 (options->children == CHILDREN_WITH_GRAPH && (has_graph || is_wall_clock));
	TRY(check_branch_view(report, format));
	if (!format->has_rows && rows->keys.count)
		console_notice("%s has whole stacks, so --sort does not apply", format->name);
	if (format->has_rows && !format->has_graphs && has_graph)
		console_notice("%s has no room for the trees of -g; json has", format->name);
	if (is_wall_clock && rows->weight == WEIGHT_SAMPLES)
		console_notice(
			"a wait's samples differ in length, so their number is no measure of time");
	if (rows->keys.count)
		return NULL;
	if (rows->branches)
		return sort_keys_parse("comm,dso_from,sym_from,sym_to", &rows->keys);
	if (options->memory_mode)
		return sort_keys_parse("mem,snoop,sym,symbol_daddr,dso_daddr", &rows->keys);
	return sort_keys_default(is_wall_clock, &rows->keys);
}

static struct profile_options profile_needs(const struct options *options,
					    const struct report_format *format)
{
	struct profile_options needs = {
		.jobs = options->input.jobs,
		.leaf_only = format->has_rows && options->report.graph.order == GRAPH_NONE,
		.detail = format->has_lines ? PROFILE_LINES : PROFILE_FUNCTIONS,
		.count_truncated = true,
		.inline_frames = options->inline_frames,
		.keep_samples = format->has_samples,
		.weigh_by_latency = options->memory_mode,
		.filter = options->filter.filter,
	};

	if (format->has_rows)
		row_options_require(&options->report.rows, &needs);
	if (format->has_code)
		annotate_require(&needs);
	if (options->browses)
		tui_require(&needs);
	/* It gives a function one file, and the lines of what was inlined are from many. */
	if (format->write == report_write_firefox && !options->inline_frames)
		needs.detail = PROFILE_ADDRESSES;
	return needs;
}

static void explain_empty_report(const struct profile *profile, const struct profile_filter *filter)
{
	CLEANUP(buffer_free) struct buffer similar = { 0 };

	vec_for_each (symbol, &filter->symbols)
		similar_names_append(&similar, profile, *symbol);
	console_notice("no sample passes the filters%s", buffer_string(&similar));
}

/* Says why a view has less in it than the user will expect. */
static struct sonde_error *check_content(const struct options *options, const struct meta *meta,
					 const struct profile_options *needs)
{
	const struct report *report = &options->report;
	bool has_stacks = false, has_branches = false, has_samples = false, has_cpus = false;

	vec_for_each (index, &report->events) {
		const struct profile_event *event = &report->profile->events.items[*index];

		has_stacks |= event->has_stacks;
		has_branches |= event->has_branches;
		has_samples |= event->total.samples > 0;
		has_cpus |= meta->events.items[*index].attr.sample_type & PERF_SAMPLE_CPU;
	}
	if (report->rows.branches && !has_branches)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "%s has no branch stacks\nrecord them with 'sonde record -b'",
				 report->path);
	if (!has_cpus && (needs->keep_cpus || needs->filter.cpus.count))
		console_notice("the samples do not say which CPU they were taken on");
	if (!has_samples && options->filter.active && report->profile->quality.samples)
		explain_empty_report(report->profile, &needs->filter);
	if (has_samples && !has_stacks && !needs->leaf_only)
		console_notice("%s has no stacks, so no callers are shown; record them with -g",
			       report->path);
	return NULL;
}

static struct sonde_error *write_report(struct options *options, const struct report_format *format,
					struct outfile *file)
{
	struct report *report = &options->report;
	bool is_text = format->write == report_write_text;
	bool on_terminal = isatty(fileno(file->stream));

	report->columns = report->columns ?: console_columns(file->stream);
	report->colour = console_has_colour(file->stream);
	report->warnings_last = on_terminal;
	if (report->min_percent == NO_LIMIT_GIVEN)
		report->min_percent = is_text && on_terminal ? TERMINAL_MIN_PERCENT : 0;

	bool warnings_in_view = format->shows_warnings && file->stream == stdout;
	TRY(format->write(file->stream, report));
	TRY(outfile_commit(file));
	if (!warnings_in_view)
		vec_for_each (warning, &report->profile->quality.warnings)
			console_warning(*warning);
	return NULL;
}

static struct sonde_error *make_report(struct options *options, const struct report_format *format)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	struct report *report = &options->report;

	TRY(input_check_output(&options->input, options->output));
	TRY(input_open(&options->input, &notes, &recording));
	TRY(settle_view(options, format, recording->meta));
	TRY(check_memory_view(options, recording->meta));

	struct profile_options needs = profile_needs(options, format);

	TRY(outfile_open(&file, options->output));
	TRY(profile_build(recording, &needs, &profile));
	notes_progress(&notes, NULL, 0, 0);

	report->profile = &profile;
	report->start_wall_ns = recording->meta->clock.wall_ns;
	report->path = input_path(&options->input);
	report->meta = recording->meta;
	TRY(command_line_describe(recording, options->shows_arguments, &profile.names.arena,
				  &report->command));
	report->annotate.jobs = options->input.jobs;
	TRY(event_choose(&profile, options->event, format->one_event, &report->events));
	TRY(check_content(options, recording->meta, &needs));
	return options->browses ? tui_run(report, &notes, NULL)
				: write_report(options, format, &file);
}

extern const struct command report_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = {
		.report.graph.min_percent = DEFAULT_GRAPH_PERCENT,
		.report.min_percent = NO_LIMIT_GIVEN,
		.inline_frames = true,
	};
	struct report_format format;

	TRY(command_parse(&report_command, argc, argv, &options, NULL));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(choose_format(&options, &format));
	TRY(make_report(&options, &format));
	return browser_open(&options.browser);
}

const struct command report_command = {
	.name = "report",
	.summary = "Show where a recording's time went",
	.description = "Reads a recording made by sonde or by perf. Every format says how far the\n"
		       "result can be trusted; csv and folded do so on standard error.\n"
		       "\n"
		       "  sonde report                          the functions with most samples\n"
		       "  sonde report -g caller                what each function calls\n"
		       "  sonde report --no-children -g callee  who calls the busiest functions\n"
		       "  sonde report --sort srcline           the lines with most samples\n"
		       "  sonde report --tui                    all of that, in the terminal\n"
		       "  sonde report -o flame.svg             a flame graph\n"
		       "  sonde report --open                   an interactive page, in a browser",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "View", view_flags, 0 },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Annotated code", source_flags, FIELD(report.annotate) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
