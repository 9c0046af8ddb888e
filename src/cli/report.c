/* sonde report: where a recording's samples fell, in any of several formats. */
#include "base/outfile.h"
#include "base/parse.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/source_flags.h"
#include "cli/view_flags.h"
#include "format/style.h"
#include "tui/screen.h"
#include "tui/tui.h"
#include "views/report/output/formats.h"

#define DEFAULT_GRAPH_PERCENT 0.5
/* On a terminal, thousands of rows of nearly nothing would scroll the answer away. */
#define TERMINAL_MIN_PERCENT 0.25

static const struct report_format tui_format = { .name = "--tui",
						 .has_rows = true,
						 .has_graphs = true,
						 .has_code = true,
						 .is_interactive = true };

struct options {
	struct input_options input;
	struct filter_options filter;
	struct report report;
	struct report_request request;
	bool browses;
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
	  "for memory samples also mem, snoop, tlb, locked, symbol_daddr, dso_daddr; for tracepoints field:NAME "
	  "(default: comm,dso,sym)",
	  .parse = view_parse_sort },
	{ 0, "children", NULL, FLAG_CUSTOM, FIELD(request.children),
	  "also count what each row calls, and sort by that (default with -g)",
	  .parse = choose_children },
	{ 0, "no-children", NULL, FLAG_CUSTOM, FIELD(request.children),
	  "count only each row's own samples", .parse = choose_no_children },
	{ 'g', "call-graph", "ORDER[,MIN]", FLAG_CUSTOM, FIELD(report.graph),
	  "a tree under each row: caller (downwards), callee (upwards) or none, without branches "
	  "below MIN percent (default: 0.5)",
	  .parse = parse_graph },
	{ 0, "inline", NULL, FLAG_ON, FIELD(request.inline_frames),
	  "show inlined functions as frames of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(request.inline_frames),
	  "count them with the function that they are in" },
	{ 'b', "branch-stack", NULL, FLAG_ON, FIELD(report.rows.branches),
	  "count taken branches; dso, sym and srcline also come with _from and _to" },
	{ 0, "no-branch-stack", NULL, FLAG_OFF, FIELD(report.rows.branches),
	  "count samples (default)" },
	{ 0, "mem-mode", NULL, FLAG_ON, FIELD(request.memory_mode),
	  "weigh memory samples by their latency, and sort by memory level and data" },
	EVENT_FLAG(FIELD(request.event)),
	WEIGHT_FLAG(FIELD(report.rows.weight)),
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(report.min_percent),
	  "leave out smaller rows (default: 0.25 for text on a terminal, otherwise 0)",
	  .parse = percent_parse },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), report_format_names),
	OUTPUT_FLAG(FIELD(output)),
	BROWSER_FLAG(FIELD(browser)),
	COMMAND_LINE_FLAG(FIELD(request.shows_arguments)),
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
	TRY(format_choose(report_format_names, options->format, options->output, &index));
	*format = report_format_at(index);
	return NULL;
}

static struct sonde_error *write_report(struct options *options, const struct report_format *format,
					struct outfile *file)
{
	struct report *report = &options->report;
	bool is_text = format->write == report_write_text;
	bool on_terminal = isatty(fileno(file->stream));

	report->columns = report->columns ?: console_columns(file->stream);
	report->colour = style_suits(file->stream);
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

static struct sonde_error *make_report(struct options *options)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(profile_free) struct profile profile = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	struct report *report = &options->report;

	TRY(input_check_output(&options->input, options->output));
	TRY(input_open(&options->input, &notes, &recording));
	TRY(outfile_open(&file, options->output));
	options->request.filter = options->filter.filter;
	options->request.is_filtered = options->filter.active;
	options->request.jobs = options->input.jobs;
	report->path = input_path(&options->input);
	TRY(report_prepare(report, &options->request, recording, &profile));
	return options->browses ? tui_run(report, &notes, NULL)
				: write_report(options, &options->request.format, &file);
}

extern const struct command report_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = {
		.report.graph.min_percent = DEFAULT_GRAPH_PERCENT,
		.report.min_percent = NO_LIMIT_GIVEN,
		.request.inline_frames = true,
	};

	TRY(command_parse(&report_command, argc, argv, &options, NULL));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(choose_format(&options, &options.request.format));
	TRY(make_report(&options));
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
