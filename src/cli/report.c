/* sonde report: where a recording's samples fell, in any of several formats. */
#include "base/outfile.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/job_flags.h"
#include "cli/source_flags.h"
#include "cli/view_flags.h"
#include "format/style.h"
#include "replay/labels.h"
#include "tui/screen.h"
#include "tui/tui.h"
#include "views/machine/output/recording_info.h"
#include "views/report/output/formats.h"
#include "views/script/output/record_text.h"

#define DEFAULT_GRAPH_PERCENT 0.5
/* As in perf. */
#define DEFAULT_PARENT "^sys_|^do_page_fault"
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
	struct graph_choice graph;
	struct perf_options perf;
	struct buffer extra_keys;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
	vec_free(&options->report.events);
	vec_free(&options->report.annotate.paths.maps);
	browser_free(&options->browser);
	buffer_free(&options->extra_keys);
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

static struct sonde_error *parse_weight(const char *value, void *field)
{
	struct options *options = field;
	struct label_key key;
	int weight = WEIGHT_PERIOD;

	options->request.weight_field = NULL;
	if (label_key_find(value, &key) && key.source == LABEL_FROM_FIELD) {
		options->request.weight_field = value + strlen(LABEL_FIELD_PREFIX);
	} else {
		struct sonde_error *error = choice_parse(value, view_weights, &weight);

		if (error)
			return error_advise(error, "a tracepoint's field is given as field:NAME");
	}
	options->report.rows.weight = weight;
	return NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag view_flags[] = {
	{ 's', "sort", "KEYS", FLAG_CUSTOM, FIELD(report.rows.keys),
	  "what tells rows apart: comm, pid, tid, cpu, time, state, cmdline, cgroup, dso, sym, srcfile, srcline; "
	  "for the exporter's jobs host, manager, kind, id, user, account, step, namespace, pod, pod_uid, container, guest; "
	  "for waits also syscall, lock, file; for memory samples mem, snoop, tlb, locked, symbol_daddr, dso_daddr; for tracepoints trace, field:NAME "
	  "(default: comm,dso,sym)",
	  .parse = view_parse_sort },
	{ 0, "tree", NULL, FLAG_ON, FIELD(report.is_tree),
	  "one tree of calls from the root down, in place of rows" },
	{ 0, "children", NULL, FLAG_CUSTOM, FIELD(request.children),
	  "also count what each row calls, and sort by that (default with -g)",
	  .parse = choose_children },
	{ 0, "no-children", NULL, FLAG_CUSTOM, FIELD(request.children),
	  "count only each row's own samples", .parse = choose_no_children },
	{ 'g', "call-graph", "ORDER[,MIN]", FLAG_CUSTOM, FIELD(graph),
	  "a tree under each row: caller (downwards), callee (upwards) or none, without branches "
	  "below MIN percent (default: 0.5); also perf's fractal, flat, folded, srcline and address",
	  .parse = view_parse_graph },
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
	{ 0, "weight", "KIND", FLAG_CUSTOM, 0,
	  "what samples are weighed by, the first by default; or a tracepoint's field:NAME",
	  view_weights, parse_weight },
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

static bool sorts_by_parent(const struct sort_keys *keys)
{
	for (size_t i = 0; i < keys->count; i++)
		if (equal_string(keys->items[i].name, LABEL_PARENT))
			return true;
	return false;
}

static struct sonde_error *choose_layout(struct options *options)
{
	const struct perf_options *perf = &options->perf;
	const struct report_layout *layout = &options->report.layout;
	struct report_request *request = &options->request;

	TRY(view_apply_layout(perf, &options->report, &options->extra_keys));
	request->extra_keys =
		options->extra_keys.bytes.count ? buffer_string(&options->extra_keys) : NULL;
	if ((layout->figures | layout->extra_figures) & REPORT_CHILDREN)
		request->children = CHILDREN_YES;
	if (request->format.write != report_write_text &&
	    (view_needs_columns(layout) || perf->shows_header ||
	     options->report.graph.style != GRAPH_STYLE_TREE ||
	     options->report.graph.key != GRAPH_BY_FUNCTION))
		return error_new(
			SONDE_ERROR_USAGE,
			"-t, --hierarchy, --group, --header and the styles of -g are for text, and not for %s",
			request->format.name);
	if (layout->is_hierarchy && request->children == CHILDREN_YES)
		return error_new(SONDE_ERROR_USAGE, "--hierarchy cannot go with --children");
	if (layout->is_hierarchy)
		request->children = CHILDREN_NO;
	if (view_needs_columns(layout))
		request->format = (struct report_format){ report_write_columns,
							  "the table of -t, --hierarchy or --group",
							  .has_rows = true };
	return NULL;
}

static struct sonde_error *check_absolute_shares(const struct options *options)
{
	const struct report_format *format = &options->request.format;
	const struct sample_filter *filter = &options->filter.filter;

	if (!format->has_rows || format->is_interactive || format->write == report_write_json)
		return error_new(SONDE_ERROR_USAGE,
				 "--percentage absolute is for text and csv, and not for %s",
				 format->name);
	/* What these drop is never counted, so the whole is not known. */
	if (filter->pids.count || filter->tids.count || filter->labels.count || filter->payload ||
	    job_choice_is_active(&filter->jobs) || options->report.rows.branches)
		return error_new(
			SONDE_ERROR_USAGE,
			"--percentage absolute cannot go with --pid, --tid, --label, --filter or -b, or a choice of jobs\n"
			"--sort gives each process, thread or label its share of the whole");
	return NULL;
}

static struct sonde_error *honour_perf_options(struct options *options)
{
	const struct perf_options *perf = &options->perf;
	struct report_request *request = &options->request;
	struct report *report = &options->report;

	report->graph = options->graph.options;
	if (options->graph.lacks_order && request->children == CHILDREN_NO && !perf->is_inverted)
		report->graph.order = GRAPH_CALLEE;
	if (perf->is_inverted && !options->graph.is_given)
		report->graph.order = GRAPH_CALLER;
	TRY(choose_layout(options));
	request->keeps_mangled = perf->keeps_mangled;
	report->rows.time_quantum_ns = perf->time_quantum_ns;
	report->rows.absolute_shares = perf->absolute_shares;
	if (perf->absolute_shares)
		TRY(check_absolute_shares(options));
	request->reshaping =
		(struct reshaping){ perf->max_stack, perf->parent, perf->only_with_parent,
				    perf->hides_unresolved, perf->symbol_filter };
	if (!perf->parent && (sorts_by_parent(&report->rows.keys) ||
			      strstr(request->extra_keys ?: "", LABEL_PARENT ",")))
		request->reshaping.parent = DEFAULT_PARENT;
	if (report->rows.branches &&
	    (request->reshaping.parent || perf->hides_unresolved || perf->symbol_filter))
		return error_new(
			SONDE_ERROR_USAGE,
			"-b counts branches, so it cannot go with -p, -U or --symbol-filter");
	return NULL;
}

struct dump {
	FILE *stream;
	const struct recording *recording;
};

static struct sonde_error *dump_record(void *context, const struct record *record)
{
	const struct dump *dump = context;

	/* The reader has had enough. */
	return ferror(dump->stream) ? NULL
				    : record_write_dump(dump->stream, dump->recording, record);
}

/* In place of a report. */
static struct sonde_error *describe_recording(const struct perf_options *perf,
					      struct recording *recording, struct outfile *file)
{
	struct dump dump = { file->stream, recording };

	if (perf->header_only) {
		TRY(input_read_events(recording));
		recording_write_header(file->stream, recording);
	} else {
		if (perf->dumps_records)
			recording->tap = (struct record_tap){ dump_record, &dump };
		TRY(recording_write_record_counts(file->stream, recording));
	}
	console_print_warnings(recording->notes);
	return outfile_commit(file);
}

static struct sonde_error *write_report(struct options *options, const struct report_format *format,
					struct outfile *file)
{
	struct report *report = &options->report;
	bool is_text = format->write == report_write_text;
	bool on_terminal = isatty(fileno(file->stream));

	report->columns = report->columns ?: console_columns(file->stream);
	report->colour = perf_options_colour(&options->perf, style_suits(file->stream));
	report->warnings_last = on_terminal;
	report->is_verbose = console_verbosity() == VERBOSITY_VERBOSE;
	report->is_bare = console_verbosity() == VERBOSITY_QUIET;
	report->fits_tree = report->min_percent == NO_LIMIT_GIVEN;
	if (report->min_percent == NO_LIMIT_GIVEN)
		report->min_percent = is_text && (on_terminal || report->waits == WAITS_BY_FUNCTION)
					      ? TERMINAL_MIN_PERCENT
					      : 0;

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
	if (options->perf.header_only || options->perf.counts_records ||
	    options->perf.dumps_records)
		return describe_recording(&options->perf, recording, &file);
	options->request.filter = options->filter.filter;
	options->request.is_filtered = options->filter.active;
	options->request.jobs = options->input.jobs;
	report->path = input_path(&options->input);
	TRY(report_prepare(report, &options->request, recording, &profile));
	if (options->perf.shows_header)
		recording_write_header(file.stream, recording);
	return options->browses ? tui_run(report, &notes, NULL)
				: write_report(options, &options->request.format, &file);
}

extern const struct command report_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = {
		.input = { .filter = &options.filter.filter, .takes_text = true },
		.graph.options.min_percent = DEFAULT_GRAPH_PERCENT,
		.report.min_percent = NO_LIMIT_GIVEN,
		.request.inline_frames = true,
	};

	TRY(command_parse(&report_command, argc, argv, &options, NULL));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(choose_format(&options, &options.request.format));
	TRY(honour_perf_options(&options));
	TRY(make_report(&options));
	return browser_open(&options.browser);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where a recording's time went",
	.description =
		"Reads a recording made by sonde or by perf, the text of 'perf script', or\n"
		"folded stacks. Every format says how far the result can be trusted; csv and\n"
		"folded do so on standard error.\n"
		"\n"
		"  sonde report                          the functions with most samples\n"
		"  sonde report --tree                   all calls, from the root down\n"
		"  sonde report --tree --focus parse     only those through one function\n"
		"  sonde report --own                    your functions, with their libraries\n"
		"  sonde report --no-children -g callee  who calls the busiest functions\n"
		"  sonde report --sort srcline           the lines with most samples\n"
		"  sonde report --tui                    all of that, in the terminal\n"
		"  sonde report -o flame.svg             a flame graph\n"
		"  sonde report -i DIR --job 17          one job, from the exporter's profiles\n"
		"  sonde report --open                   an interactive page, in a browser",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "View", view_flags, 0 },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Jobs", job_flags, FIELD(filter) },
			{ "Source code", source_flags, FIELD(report.annotate) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.perf_offset = FIELD(perf),
	.run = run,
};
