#include "cli/comparison_flags.h"

#include "base/outfile.h"
#include "base/parse.h"
#include "cli/console.h"
#include "cli/format.h"
#include "views/diff/output/writers.h"

/* On a terminal, thousands of rows of nearly nothing would scroll the answer away. */
#define TERMINAL_MIN_PERCENT 0.5

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_SVG,
	FORMAT_HTML
};

static const char *const formats[] = { "text", "json", "svg", "html", NULL };

void comparison_flags_free(struct comparison_flags *flags)
{
	comparison_free(&flags->comparison);
	for (enum side side = 0; side < SIDES; side++)
		vec_free(&flags->wanted.paths[side]);
	browser_free(&flags->browser);
	filter_options_free(&flags->filter);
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

#define FIELD(name) offsetof(struct comparison_flags, name)

const struct flag comparison_view_flags[] = {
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
	  "terminal or from compare, otherwise 0)",
	  .parse = percent_parse },
	{ 0 },
};

const struct flag comparison_output_flags[] = {
	FORMAT_FLAG(FIELD(format), formats),
	OUTPUT_FLAG(FIELD(output)),
	BROWSER_FLAG(FIELD(browser)),
	{ 0 },
};

static struct sonde_error *compare(struct comparison_flags *flags, enum format format,
				   struct notes *notes)
{
	static comparison_writer *const writers[] = { diff_write_text, diff_write_json,
						      diff_write_svg, diff_write_page };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	struct comparison *comparison = &flags->comparison;

	TRY(outfile_open(&file, flags->output));
	TRY(input_prepare(&flags->input));
	flags->wanted.input = input_describe(&flags->input);
	flags->wanted.filter = flags->filter.filter;
	flags->wanted.is_filtered = flags->filter.active;
	flags->wanted.draws_stacks = format == FORMAT_SVG || format == FORMAT_HTML;
	if (flags->wanted.draws_stacks && (flags->wanted.key || comparison->computation.method))
		return error_new(SONDE_ERROR_USAGE,
				 "-s and -c are for text and json, and not for %s",
				 formats[format]);
	if (comparison->min_percent == NO_LIMIT_GIVEN)
		comparison->min_percent =
			format == FORMAT_TEXT && (flags->wanted.commands[BEFORE] ||
						  isatty(fileno(file.stream)))
				? TERMINAL_MIN_PERCENT
				: 0;
	TRY(comparison_build(comparison, &flags->wanted, notes));
	TRY(writers[format](file.stream, comparison));
	return outfile_commit(&file);
}

struct sonde_error *comparison_flags_run(struct comparison_flags *flags, int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	const struct comparison *comparison = &flags->comparison;
	const struct gate *gate = &comparison->gate;
	int format;

	TRY(browser_prepare(&flags->browser, &flags->format, &flags->output));
	TRY(format_choose(formats, flags->format, flags->output, &format));

	struct sonde_error *error = compare(flags, format, &notes);
	console_print_warnings(&notes);
	TRY(error);
	TRY(browser_open(&flags->browser));
	if (gate->doubt)
		return error_new(SONDE_ERROR_UNSUPPORTED, "--fail-above cannot judge, because %s",
				 gate->doubt);
	if (comparison->has_regression) {
		bool knows_spread =
			comparison->counts.count || diff_knows_spread(comparison->diffs.items);

		console_notice("regression: the limit is %g%%%s%s", gate->limit_percent,
			       buffer_string(&gate->regressions),
			       knows_spread || format == FORMAT_TEXT ? ""
								     : "\n" DIFF_ONE_RUN_ADVICE);
		*status = EXIT_REGRESSION;
	}
	return NULL;
}
