/* sonde diff: what changed between two recordings, or between two files of counts. */
#include "views/diff/output/writers.h"

#include "base/outfile.h"
#include "base/parse.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"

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
	struct comparison_options wanted;
	struct comparison comparison;
	const char *format;
	const char *output;
	struct browser browser;
};

static void options_free(struct options *options)
{
	comparison_free(&options->comparison);
	browser_free(&options->browser);
	filter_options_free(&options->filter);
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

#define FIELD(name) offsetof(struct options, name)

static const struct flag view_flags[] = {
	{ 'e', "event", "NAME", FLAG_STRING, FIELD(wanted.event),
	  "compare only this event; counts also have 'elapsed'" },
	{ 0, "fail-above", "PERCENT", FLAG_CUSTOM, FIELD(comparison.limit_percent),
	  "exit with status 3 if a total cost grew by more than this, beyond noise",
	  .parse = parse_growth },
	{ 0, "children", NULL, FLAG_ON, FIELD(comparison.children),
	  "count a function with what it calls (default for --off-cpu recordings)" },
	{ 0, "no-children", NULL, FLAG_ON, FIELD(wanted.no_children),
	  "count only each function's own samples" },
	{ 0, "inline", NULL, FLAG_ON, FIELD(wanted.inline_frames),
	  "show inlined functions as functions of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(wanted.inline_frames),
	  "count them with the function that they are in" },
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(comparison.min_percent),
	  "leave out functions with a smaller share on both sides (default: 0.5 for text on a "
	  "terminal, otherwise 0)",
	  .parse = percent_parse },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), formats),
	OUTPUT_FLAG(FIELD(output)),
	BROWSER_FLAG(FIELD(browser)),
	{ 0 },
};

static struct sonde_error *compare(struct options *options, enum format format, struct notes *notes)
{
	static comparison_writer *const writers[] = { diff_write_text, diff_write_json,
						      diff_write_svg, diff_write_page };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	struct comparison *comparison = &options->comparison;

	TRY(outfile_open(&file, options->output));
	TRY(input_prepare(&options->input));
	options->wanted.input = input_describe(&options->input);
	options->wanted.filter = options->filter.filter;
	options->wanted.is_filtered = options->filter.active;
	options->wanted.draws_stacks = format == FORMAT_SVG || format == FORMAT_HTML;
	if (comparison->min_percent == NO_LIMIT_GIVEN)
		comparison->min_percent = format == FORMAT_TEXT && isatty(fileno(file.stream))
						  ? TERMINAL_MIN_PERCENT
						  : 0;
	TRY(comparison_build(comparison, &options->wanted, notes));
	TRY(writers[format](file.stream, comparison));
	return outfile_commit(&file);
}

static struct sonde_error *take_operands(struct options *options, char **operands)
{
	if (!operands[0] || !operands[1] || operands[2])
		return error_new(SONDE_ERROR_USAGE, "diff takes two files: BEFORE and AFTER");
	if (strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
		return error_new(SONDE_ERROR_USAGE, "only one file can be standard input");
	for (enum side side = 0; side < SIDES; side++) {
		options->comparison.paths[side] = operands[side];
		if (error_discard(input_check_output(&(struct input_options){ operands[side] },
						     options->output)))
			return error_new(SONDE_ERROR_USAGE, "the output %s is one of the inputs",
					 options->output);
	}
	return NULL;
}

extern const struct command diff_command;

static struct sonde_error *run(int argc, char **argv, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(options_free)
	struct options options = {
		.wanted.inline_frames = true,
		.comparison = { .min_percent = NO_LIMIT_GIVEN, .limit_percent = NAN },
	};
	const struct gate *gate = &options.comparison.gate;
	char **operands;
	int format;

	TRY(command_parse(&diff_command, argc, argv, &options, &operands));
	TRY(take_operands(&options, operands));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(format_choose(formats, options.format, options.output, &format));

	struct sonde_error *error = compare(&options, format, &notes);
	console_print_warnings(&notes);
	TRY(error);
	TRY(browser_open(&options.browser));
	if (gate->doubt)
		return error_new(SONDE_ERROR_UNSUPPORTED, "--fail-above cannot judge, because %s",
				 gate->doubt);
	if (options.comparison.has_regression) {
		console_notice("regression: the limit is %g%%%s", gate->limit_percent,
			       buffer_string(&gate->regressions));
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
			{ "Input", INPUT_FLAGS_WITHOUT_PATH, FIELD(input) },
			{ "View", view_flags, 0 },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
