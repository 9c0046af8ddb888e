/* sonde c2c report: the cache lines that cores fight over. */
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "views/c2c/output/writers.h"

#define TEXT_MIN_PERCENT 0.1

struct options {
	struct input_options input;
	struct filter_options filter;
	struct c2c_options analysis;
	struct c2c_report report;
	const char *format;
	const char *output;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
}

extern const struct command c2c_report_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .analysis = { .fields = C2C_BY_CODE,
						 .with_source = true,
						 .min_percent = NO_LIMIT_GIVEN } };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(c2c_free) struct c2c c2c = { 0 };
	CLEANUP(outfile_close) struct outfile file = { 0 };
	int format;

	TRY(command_parse(&c2c_report_command, argc, argv, &options, NULL));
	TRY(format_choose(text_or_json, options.format, options.output, &format));
	options.analysis.jobs = options.input.jobs;
	options.analysis.filter = options.filter.filter;
	options.analysis.with_source &= !options.report.totals_only;
	if (options.analysis.min_percent == NO_LIMIT_GIVEN)
		options.analysis.min_percent = format == TEXT_OUTPUT ? TEXT_MIN_PERCENT : 0;

	TRY(input_check_output(&options.input, options.output));
	TRY(outfile_open(&file, options.output));
	TRY(input_open(&options.input, &notes, &recording));
	TRY(c2c_build(recording, &options.analysis, &c2c));
	notes_progress(&notes, NULL, 0, 0);
	options.report.c2c = &c2c;
	if (format == TEXT_OUTPUT)
		TRY(c2c_write_text(&options.report, file.stream));
	else
		c2c_write_json(&options.report, file.stream);
	TRY(outfile_commit(&file));
	vec_for_each (warning, &c2c.quality.warnings)
		console_warning(*warning);
	return NULL;
}

static struct sonde_error *parse_fields(const char *value, void *field)
{
	/* In the order of the bits of enum c2c_field. */
	static const char *const names[] = { "pid", "tid", "iaddr", "dso", NULL };
	CLEANUP(freep) char *words = strdup(value);
	unsigned int *fields = field;
	char *rest = words;
	int bit;

	if (!words)
		return error_no_memory();
	*fields = 0;
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest));) {
		TRY(choice_parse(word, names, &bit));
		*fields |= 1U << bit;
	}
	return *fields ? NULL : error_new(SONDE_ERROR_USAGE, "no field is given");
}

static struct sonde_error *show_all(const char *value UNUSED, void *field)
{
	*(double *)field = 0;
	return NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const char *const rankings[] = {
	[RANK_ALL] = "all",         [RANK_HITM] = "tot",  [RANK_LOCAL_HITM] = "lcl",
	[RANK_REMOTE_HITM] = "rmt", [RANK_PEER] = "peer", NULL
};

static const struct flag view_flags[] = {
	{ 'd', "display", "LOADS", FLAG_CHOICE, FIELD(analysis.ranking),
	  "rank lines by all loads from other cores (default), by total, local or remote HITMs, "
	  "or by peer snoops",
	  rankings },
	{ 'c', "coalesce", "FIELDS", FLAG_CUSTOM, FIELD(analysis.fields),
	  "what tells a line's rows apart besides the offset: pid, tid, iaddr (default), dso",
	  .parse = parse_fields },
	{ 0, "double-cl", NULL, FLAG_ON, FIELD(analysis.double_lines),
	  "take lines in pairs, for CPUs that prefetch the adjacent line" },
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(analysis.min_percent),
	  "leave out lines with a smaller share (default: 0.1 in text, otherwise 0)",
	  .parse = percent_parse },
	{ 0, "show-all", NULL, FLAG_CUSTOM, FIELD(analysis.min_percent), "leave out none",
	  .parse = show_all },
	{ 0, "stats", NULL, FLAG_ON, FIELD(report.totals_only), "only the totals" },
	{ 0, "no-source", NULL, FLAG_OFF, FIELD(analysis.with_source),
	  "do not look up source lines" },
	{ 0 },
};

static const struct flag sample_filter_flags[] = {
	FILTER_TIME_FLAG,
	FILTER_PIDS_FLAG(0),
	FILTER_TIDS_FLAG(0),
	FILTER_CPUS_FLAG,
	FILTER_COMMS_FLAG(0),
	FILTER_LABEL_FLAG,
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), text_or_json),
	OUTPUT_FLAG(FIELD(output)),
	{ 0, "full-symbols", NULL, FLAG_ON, FIELD(report.full_names), "do not shorten long names" },
	{ 0 },
};

const struct command c2c_report_command = {
	.name = "c2c report",
	.summary = "find the cache lines that cores fight over",
	.description =
		"Reads a recording from 'sonde c2c record' or 'perf c2c record'. Lines are ranked\n"
		"by the loads that found them modified in another core's cache (HITM), or that a\n"
		"peer supplied. Each then has a table of its offsets, with threads, latency, code\n"
		"and variable, and is said to look like true or false sharing.\n"
		"\n"
		"  sonde c2c report\n"
		"  sonde c2c report -d rmt -c tid,iaddr",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "View", view_flags, 0 },
			{ "Filters", sample_filter_flags, FIELD(filter) },
			{ "Filters on stacks", stack_filter_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
