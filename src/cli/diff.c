/* sonde diff: what changed between two recordings, or between two files of counts. */
#include "output/diff.h"

#include "analysis/gate.h"
#include "base/file.h"
#include "base/outfile.h"
#include "base/parse.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/event_choice.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "perfdata/wall_clock.h"

/* On a terminal, thousands of rows of nearly nothing would scroll the answer away. */
#define TERMINAL_MIN_PERCENT 0.5

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_SVG,
	FORMAT_HTML
};

static const char *const formats[] = { "text", "json", "svg", "html", NULL };

struct options {
	struct input_options input;
	struct filter_options filter;
	bool inline_frames;
	bool no_children;
	const char *event;
	const char *format;
	const char *output;
	struct browser browser;
};

/* One run of the command. It has two recordings, or else two files of counts. */
struct job {
	struct options options;
	enum format format;
	struct notes notes;
	struct notes recording_notes[SIDES];
	struct recording *recordings[SIDES];
	struct profile profiles[SIDES];
	struct stat_file counts[SIDES];

	struct comparison comparison;
	struct gate gate;
	struct outfile file;
};

static void job_free(struct job *job)
{
	outfile_close(&job->file);
	buffer_free(&job->gate.regressions);
	vec_for_each (diff, &job->comparison.diffs)
		diff_free(diff);
	vec_free(&job->comparison.diffs);
	vec_free(&job->comparison.counts);
	vec_free(&job->comparison.warnings);
	for (enum side side = 0; side < SIDES; side++) {
		stat_file_free(&job->counts[side]);
		profile_free(&job->profiles[side]);
		recording_close(job->recordings[side]);
		notes_free(&job->recording_notes[side]);
	}
	notes_free(&job->notes);
	browser_free(&job->options.browser);
	filter_options_free(&job->options.filter);
}

/* Unlike a share, growth can be more than 100%. */
static struct sonde_error *parse_growth(const char *value, void *field)
{
	CLEANUP(freep) char *number = strndup(value, strlen(value) - text_ends_with(value, "%"));
	double *percent = field;

	if (!number)
		return error_no_memory();
	if (!parse_double(number, percent) || !isfinite(*percent) || *percent < 0)
		return error_new(SONDE_ERROR_USAGE, "'%s' is not a percentage of 0 or more", value);
	return NULL;
}

#define FIELD(name) offsetof(struct job, name)

static const struct flag view_flags[] = {
	{ 'e', "event", "NAME", FLAG_STRING, FIELD(options.event),
	  "compare only this event; counts also have 'elapsed'" },
	{ 0, "fail-above", "PERCENT", FLAG_CUSTOM, FIELD(comparison.limit_percent),
	  "exit with status 3 if a total cost grew by more than this, beyond noise",
	  .parse = parse_growth },
	{ 0, "children", NULL, FLAG_ON, FIELD(comparison.children),
	  "count a function with what it calls (default for --off-cpu recordings)" },
	{ 0, "no-children", NULL, FLAG_ON, FIELD(options.no_children),
	  "count only each function's own samples" },
	{ 0, "inline", NULL, FLAG_ON, FIELD(options.inline_frames),
	  "show inlined functions as functions of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(options.inline_frames),
	  "count them with the function that they are in" },
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(comparison.min_percent),
	  "leave out functions with a smaller share on both sides (default: 0.5 for text on a "
	  "terminal, otherwise 0)",
	  .parse = percent_parse },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(options.format), formats),
	OUTPUT_FLAG(FIELD(options.output)),
	BROWSER_FLAG(FIELD(options.browser)),
	{ 0 },
};

static bool is_graph(const struct job *job)
{
	return job->format == FORMAT_SVG || job->format == FORMAT_HTML;
}

static void pass_on_warnings(struct job *job, enum side side, const string_vec *warnings)
{
	vec_for_each (warning, warnings)
		notes_warn(&job->notes, "%s: %s", side_name(side), *warning);
}

static struct sonde_error *compare_counts(struct job *job)
{
	struct comparison *comparison = &job->comparison;
	const char *event = job->options.event;

	if (is_graph(job) || job->options.filter.active)
		return error_new(SONDE_ERROR_USAGE,
				 "counts have no stacks to draw or filter; recordings have");
	for (enum side side = 0; side < SIDES; side++) {
		TRY(stat_file_read(comparison->paths[side], &job->counts[side]));
		pass_on_warnings(job, side, &job->counts[side].warnings);
		if (job->counts[side].exit_status)
			notes_warn(&job->notes, "%s: the command ended with status %d",
				   side_name(side), job->counts[side].exit_status);
		if (job->counts[side].series.items[0].runs.count < 2)
			notes_warn(&job->notes,
				   "%s: one run says nothing of the noise\nrepeat it with stat -r",
				   side_name(side));
	}
	TRY(stat_diff_build(job->counts, event, &job->notes, &comparison->counts));
	if (!comparison->counts.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s was not counted in both files",
				 event ?: ELAPSED_EVENT);
	if (!isnan(comparison->limit_percent))
		gate_judge_counts(&job->gate, job->counts, &comparison->counts, event);
	return NULL;
}

static struct sonde_error *read_recordings(struct job *job)
{
	struct options *options = &job->options;
	struct comparison *comparison = &job->comparison;
	struct profile_options needs = { .jobs = options->input.jobs,
					 .count_truncated = true,
					 .inline_frames = options->inline_frames,
					 .filter = options->filter.filter };

	for (enum side side = 0; side < SIDES; side++) {
		options->input.path = comparison->paths[side];
		TRY(input_open(&options->input, &job->recording_notes[side],
			       &job->recordings[side]));
	}
	/* All waiting is in a few made-up functions, so it is their callers that matter. */
	comparison->children |= meta_number(job->recordings[AFTER]->meta, FACT_WALL_CLOCK) != 0;
	comparison->children &= !options->no_children;
	needs.leaf_only = !comparison->children && !is_graph(job);
	diff_require(&needs);
	for (enum side side = 0; side < SIDES; side++) {
		TRY(profile_build(job->recordings[side], &needs, &job->profiles[side]));
		pass_on_warnings(job, side, &job->profiles[side].quality.warnings);
	}
	return NULL;
}

static struct sonde_error *compare_event(struct job *job, uint32_t event)
{
	const struct profile_event *before = &job->profiles[BEFORE].events.items[event];
	struct diff_input inputs[SIDES] = { { &job->profiles[BEFORE], event },
					    { &job->profiles[AFTER] } };
	struct comparison *comparison = &job->comparison;

	inputs[AFTER].event = diff_match_event(inputs[BEFORE], &job->profiles[AFTER]);
	if (inputs[AFTER].event == NO_EVENT) {
		notes_warn(&job->notes, "%s was recorded only before", before->name);
		return NULL;
	}

	const struct profile_event *after = &job->profiles[AFTER].events.items[inputs[AFTER].event];
	if (strcmp(before->name, after->name) != 0)
		notes_warn(&job->notes, "comparing %s before with %s after", before->name,
			   after->name);
	if (before->has_stacks != after->has_stacks && (comparison->children || is_graph(job)))
		notes_warn(&job->notes, "only one recording has stacks, so callers do not compare");
	TRY(vec_resize(&comparison->diffs, comparison->diffs.count + 1));
	return diff_build(inputs, vec_last(&comparison->diffs));
}

static struct sonde_error *compare_recordings(struct job *job)
{
	CLEANUP(vec_free) u32_vec events = { 0 }, later_events = { 0 };
	struct comparison *comparison = &job->comparison;
	bool has_samples = false;

	TRY(read_recordings(job));
	TRY(event_choose(&job->profiles[BEFORE], job->options.event, is_graph(job), &events));
	vec_for_each (event, &events)
		TRY(compare_event(job, *event));
	TRY(event_choose(&job->profiles[AFTER], NULL, false, &later_events));
	vec_for_each (event, &later_events)
		if (diff_match_event((struct diff_input){ &job->profiles[AFTER], *event },
				     &job->profiles[BEFORE]) == NO_EVENT)
			notes_warn(&job->notes, "%s was recorded only after",
				   job->profiles[AFTER].events.items[*event].name);
	if (!comparison->diffs.count)
		return error_new(SONDE_ERROR_NOT_FOUND, "the recordings have no event in common");

	vec_for_each (diff, &comparison->diffs) {
		has_samples |= diff->tree.tree.nodes.count > 1;
		if (!isnan(comparison->limit_percent))
			gate_judge_diff(&job->gate, diff);
	}
	if (!has_samples)
		return error_new(SONDE_ERROR_NOT_FOUND, "neither recording has samples%s",
				 job->options.filter.active ? " that pass the filters" : "");
	return NULL;
}

static struct sonde_error *compare(struct job *job)
{
	const char *const *paths = job->comparison.paths;

	/* A pipe cannot be looked into, so it is taken to be like the other file. */
	if (!stat_file_recognize(paths[BEFORE]) && !stat_file_recognize(paths[AFTER]))
		return compare_recordings(job);
	for (enum side side = 0; side < SIDES; side++)
		if (!stat_file_recognize(paths[side]) && file_is_regular(paths[side]))
			return error_new(
				SONDE_ERROR_USAGE,
				"%s is JSON, and %s is not\n"
				"give two recordings, or two files from 'sonde stat -o FILE.json'",
				paths[side == BEFORE ? AFTER : BEFORE], paths[side]);
	return compare_counts(job);
}

static struct sonde_error *write_comparison(struct job *job)
{
	static comparison_writer *const writers[] = { diff_write_text, diff_write_json,
						      diff_write_svg, diff_write_page };
	struct comparison *comparison = &job->comparison;
	bool is_read_now = job->format == FORMAT_TEXT && isatty(fileno(job->file.stream));

	if (comparison->min_percent == NO_LIMIT_GIVEN)
		comparison->min_percent = is_read_now ? TERMINAL_MIN_PERCENT : 0;
	TRY(buffer_check(&job->gate.regressions));
	comparison->has_regression = job->gate.regressions.bytes.count;
	if (job->gate.doubt)
		comparison->limit_percent = NAN;
	TRY(notes_list(&job->notes, &comparison->warnings));
	TRY(writers[job->format](job->file.stream, comparison));
	return outfile_commit(&job->file);
}

static struct sonde_error *take_operands(struct job *job, char **operands)
{
	if (!operands[0] || !operands[1] || operands[2])
		return error_new(SONDE_ERROR_USAGE, "diff takes two files: BEFORE and AFTER");
	if (strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
		return error_new(SONDE_ERROR_USAGE, "only one file can be standard input");
	for (enum side side = 0; side < SIDES; side++) {
		job->comparison.paths[side] = operands[side];
		if (error_discard(input_check_output(&(struct input_options){ operands[side] },
						     job->options.output)))
			return error_new(SONDE_ERROR_USAGE, "the output %s is one of the inputs",
					 job->options.output);
	}
	return NULL;
}

extern const struct command diff_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(job_free)
	struct job job = {
		.options.inline_frames = true,
		.notes = console_notes(WARNINGS_KEPT),
		.recording_notes = { console_notes(WARNINGS_KEPT), console_notes(WARNINGS_KEPT) },
		.comparison = { .min_percent = NO_LIMIT_GIVEN, .limit_percent = NAN },
	};
	struct options *options = &job.options;
	char **operands;
	int format;

	TRY(command_parse(&diff_command, argc, argv, &job, &operands));
	TRY(take_operands(&job, operands));
	TRY(browser_prepare(&options->browser, &options->format, &options->output));
	TRY(format_choose(formats, options->format, options->output, &format));
	TRY(outfile_open(&job.file, options->output));
	job.format = format;
	job.gate = (struct gate){ job.comparison.limit_percent, &job.notes };

	struct sonde_error *error = compare(&job) ?: write_comparison(&job);
	console_print_warnings(&job.notes);
	TRY(error);
	TRY(browser_open(&options->browser));
	if (job.gate.doubt)
		return error_new(SONDE_ERROR_UNSUPPORTED, "--fail-above cannot judge, because %s",
				 job.gate.doubt);
	if (job.comparison.has_regression) {
		console_notice("regression: the limit is %g%%%s", job.gate.limit_percent,
			       buffer_string(&job.gate.regressions));
		*status = EXIT_REGRESSION;
	}
	return NULL;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what changed between two recordings, or two sets of counts",
	.operands = "BEFORE AFTER",
	.description =
		"Matches functions by name and ranks the changes in their absolute cost. The two\n"
		"files may also be the JSON of 'sonde stat -r'. Both runs must do equal work.\n"
		"\n"
		"  sonde diff old.data new.data                 the functions that changed most\n"
		"  sonde diff old.data new.data -o diff.svg     a differential flame graph\n"
		"  sonde diff old.json new.json --fail-above 5  a gate for a build",
	.groups =
		(const struct flag_group[]){
			{ "Input", INPUT_FLAGS_WITHOUT_PATH, FIELD(options.input) },
			{ "View", view_flags, 0 },
			{ "Filters", filter_flags, FIELD(options.filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
