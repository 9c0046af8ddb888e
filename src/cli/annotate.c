/* sonde annotate: which instructions and source lines are hot. */
#include <errno.h>

#include "analysis/similar_names.h"
#include "arch/llvm.h"
#include "base/outfile.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/event_choice.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/source_flags.h"
#include "cli/view_flags.h"
#include "output/annotate.h"
#include "output/html_code.h"
#include "output/quality_json.h"
#include "replay/command_line.h"

/* On a terminal, instructions with next to nothing would scroll the answer away. */
#define TERMINAL_MIN_PERCENT 0.5

enum {
	DEFAULT_TOP = 5
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_HTML
};

struct options {
	struct input_options input;
	struct filter_options filter;
	struct annotate_options annotate;
	struct annotate_view view;
	const char *binary;
	const char *symbol;
	unsigned int top;
	const char *event;
	const char *format;
	const char *output;
	struct browser browser;
	bool shows_arguments;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
	vec_free(&options->annotate.paths.maps);
	vec_free(&options->view.events);
	browser_free(&options->browser);
}

static const char *const formats[] = { "text", "json", "html", NULL };

#define FIELD(name) offsetof(struct options, name)

static const struct flag choice_flags[] = {
	{ 0, "binary", "ELF", FLAG_PATH, FIELD(binary),
	  "show this file's code, with no recording" },
	{ 's', "symbol", "NAME", FLAG_STRING, FIELD(symbol), "the same as SYMBOL" },
	{ 0, "top", "N", FLAG_UINT, FIELD(top),
	  "with no SYMBOL, how many of the hottest functions to show; 0 for all (default: 5)" },
	{ 0 },
};

static const struct flag view_flags[] = {
	EVENT_FLAG(FIELD(event)),
	WEIGHT_FLAG(FIELD(view.weight)),
	{ 0, "percent-limit", "MIN", FLAG_CUSTOM, FIELD(view.min_percent),
	  "count instructions with a smaller share as cold (default: 0.5 on a terminal, otherwise 0)",
	  .parse = percent_parse },
	{ 0, "full", NULL, FLAG_ON, FIELD(view.full), "fold nothing, and list every sampled line" },
	{ 0 },
};

static const struct flag output_flags[] = {
	FORMAT_FLAG(FIELD(format), formats),
	OUTPUT_FLAG(FIELD(output)),
	BROWSER_FLAG(FIELD(browser)),
	COMMAND_LINE_FLAG(FIELD(shows_arguments)),
	{ 0 },
};

/* One run of the command. It has a recording, or else one binary. */
struct job {
	struct options *options;
	enum format format;
	struct notes notes;
	struct recording *recording;
	struct binary_set *binaries;
	struct binary *binary;
	struct profile profile;
	struct annotator *annotator;
	annotate_function_vec functions;

	struct outfile file;
	struct json json;
	struct html_code code;
	size_t written;
};

static void job_free(struct job *job)
{
	outfile_close(&job->file);
	html_code_free(&job->code);
	vec_free(&job->functions);
	annotator_free(job->annotator);
	profile_free(&job->profile);
	binary_set_free(job->binaries);
	recording_close(job->recording);
	notes_free(&job->notes);
}

static struct sonde_error *open_binary(struct job *job)
{
	const struct options *options = job->options;
	struct binary_options search = { .symfs = options->input.symfs, .notes = &job->notes };
	CLEANUP(elf_file_closep) struct elf_file *checked = NULL;

	/* A binary would only warn of what is wrong with its file. */
	TRY(elf_file_open(options->binary, &checked));

	CLEANUP(freep) char *path = realpath(options->binary, NULL);
	if (!path)
		return error_os(errno, "%s", options->binary);
	TRY(binary_set_new(&search, &job->binaries));
	return binary_set_get(job->binaries, &(struct binary_key){ path }, &job->binary);
}

static struct sonde_error *read_recording(struct job *job)
{
	struct options *options = job->options;
	u32_vec *events = &options->view.events;
	/* The page has the views of a report too. */
	bool is_page = job->format == FORMAT_HTML;
	struct profile_options needs = { .jobs = options->input.jobs,
					 .leaf_only = !is_page,
					 .inline_frames = is_page,
					 .keep_samples = is_page,
					 .filter = options->filter.filter };
	size_t kept = 0;

	annotate_require(&needs);
	TRY(input_open(&options->input, &job->notes, &job->recording));
	TRY(profile_build(job->recording, &needs, &job->profile));
	TRY(event_choose(&job->profile, options->event, false, events));
	vec_for_each (event, events)
		if (job->profile.events.items[*event].total.samples)
			events->items[kept++] = *event;
	events->count = kept ?: events->count;
	return NULL;
}

/* Loading LLVM takes as long as reading a short recording, so the two overlap. */
static struct sonde_error *prepare(void *context, size_t task, unsigned int worker UNUSED)
{
	struct job *job = context;

	if (task == 0)
		return job->options->binary ? open_binary(job) : read_recording(job);
	llvm_preload();
	return NULL;
}

static uint32_t leading_event(const struct job *job)
{
	const u32_vec *events = &job->options->view.events;

	return events->count ? events->items[0] : 0;
}

static bool has_samples(const struct job *job, const struct annotate_function *function)
{
	vec_for_each (event, &job->options->view.events)
		if (function->weights[*event].samples)
			return true;
	return false;
}

static struct sonde_error *choose_by_name(struct job *job)
{
	const struct options *options = job->options;

	if (job->binary)
		TRY(annotator_add_binary(job->annotator, job->binary));
	TRY(annotator_find(job->annotator, options->symbol, leading_event(job), &job->functions));
	if (job->functions.count)
		return NULL;
	if (job->binary)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "%s has no function '%s'\nleave out the name to see them all",
				 options->binary, options->symbol);
	/* The name may well be in a binary that cannot be read. */
	TRY(annotator_list_hottest(job->annotator, leading_event(job), &job->functions));
	vec_for_each (function, &job->functions) {
		struct binary *binary = (*function)->binary;

		if (binary && binary_get_kind(binary) == BINARY_ELF && binary_code_failure(binary))
			return error_new(SONDE_ERROR_NOT_FOUND,
					 "cannot find the function '%s', which may be in %s: %s",
					 options->symbol, binary_name(binary),
					 binary_code_failure(binary));
	}

	CLEANUP(buffer_free) struct buffer similar = { 0 };

	similar_names_append(&similar, &job->profile, options->symbol);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "no sampled binary has a function '%s'%s\n'sonde report' lists those with "
			 "samples",
			 options->symbol, buffer_string(&similar));
}

static struct sonde_error *choose_functions(struct job *job)
{
	const struct options *options = job->options;
	annotate_function_vec *functions = &job->functions;

	if (options->symbol)
		return choose_by_name(job);
	if (job->binary) {
		TRY(annotator_list_all(job->annotator, job->binary, functions));
		if (!functions->count)
			return error_new(SONDE_ERROR_NOT_FOUND, "%s has no code", options->binary);
		return NULL;
	}
	TRY(annotator_list_hottest(job->annotator, leading_event(job), functions));
	if (!functions->count)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s has no samples%s",
				 input_path(&options->input),
				 options->filter.active ? " that pass the filters" : "");
	if (options->top)
		functions->count = MIN(functions->count, options->top);
	return NULL;
}

static struct sonde_error *write_list(struct job *job)
{
	const char *symbol = job->options->symbol;
	FILE *stream = job->file.stream;

	if (job->functions.count < 2 || (job->binary && !symbol))
		return NULL;
	if (symbol)
		fprintf(stream, "%zu functions match; give an address to choose one\n",
			job->functions.count);
	else
		fputs("The hottest functions\n", stream);
	TRY(annotate_write_list(stream, &job->options->view, &job->functions));
	putc('\n', stream);
	return NULL;
}

/* Output begins with the first function that has code, so that a failure leaves none. */
static struct sonde_error *write_function(struct job *job, const struct annotation *annotation)
{
	const struct annotate_view *view = &job->options->view;
	bool is_first = !job->written++;

	if (job->format == FORMAT_HTML)
		return html_code_add(&job->code, annotation);
	if (job->format == FORMAT_TEXT) {
		if (is_first)
			TRY(write_list(job));
		else
			putc('\n', job->file.stream);
		return annotate_write_text(job->file.stream, view, annotation);
	}
	if (is_first) {
		job->json = json_begin_document(job->file.stream);
		json_begin_array(&job->json, "events");
		vec_for_each (event, &view->events)
			json_string(&job->json, NULL, job->profile.events.items[*event].name);
		json_end_array(&job->json);
		json_begin_array(&job->json, "functions");
	}
	return annotate_write_json(&job->json, view, annotation);
}

/* Of namesakes, text shows those that ran, if any did. */
static bool is_only_listed(const struct job *job, const struct annotate_function *function)
{
	return job->format == FORMAT_TEXT && !has_samples(job, function) &&
	       has_samples(job, job->functions.items[0]);
}

/* A function with no code to show is a warning, unless all are like that. */
static struct sonde_error *write_functions(struct job *job)
{
	CLEANUP(sonde_error_freep) struct sonde_error *first_failure = NULL;

	vec_for_each (function, &job->functions) {
		CLEANUP(annotation_free) struct annotation annotation = { 0 };

		if (is_only_listed(job, *function) || ferror(job->file.stream))
			continue;

		struct sonde_error *error =
			annotator_annotate(job->annotator, *function, &annotation);
		if (error && job->format == FORMAT_HTML)
			html_code_add_failure(&job->code, *function, error);
		if (!error)
			TRY(write_function(job, &annotation));
		else if (sonde_error_code(error) == SONDE_ERROR_NO_MEMORY ||
			 (job->binary && sonde_error_code(error) == SONDE_ERROR_UNSUPPORTED))
			return error;
		else if (!first_failure)
			first_failure = error;
		else if (job->written || !job->binary)
			notes_demote(&job->notes, error);
		else
			sonde_error_free(error);
	}
	if (!job->written)
		return TAKE(first_failure);
	notes_demote(&job->notes, TAKE(first_failure));
	return NULL;
}

static struct sonde_error *finish_json(struct job *job)
{
	json_end_array(&job->json);
	if (job->recording) {
		/* Again, for the warnings that annotating added. */
		TRY(quality_assess(&job->profile.quality, job->recording));
		quality_write_json(&job->json, &job->profile.quality);
	}
	json_end_object(&job->json);
	return NULL;
}

static struct sonde_error *write_page(struct job *job)
{
	const struct options *options = job->options;
	const char *command = NULL;

	if (job->recording) {
		TRY(quality_assess(&job->profile.quality, job->recording));
		TRY(command_line_describe(job->recording, options->shows_arguments,
					  &job->profile.names.arena, &command));
	}
	return annotate_write_html(
		job->file.stream, &options->view, options->binary ?: input_path(&options->input),
		job->recording ? job->recording->meta : NULL, command, &job->code);
}

static struct sonde_error *run_job(struct job *job)
{
	struct options *options = job->options;
	struct annotate_view *view = &options->view;

	TRY(outfile_open(&job->file, options->output));
	TRY(parallel_for(2, parallel_jobs(options->input.jobs), prepare, job));
	options->annotate.jobs = options->input.jobs;
	options->annotate.notes = &job->notes;
	TRY(annotator_new(&job->profile, &options->annotate, &job->annotator));
	TRY(choose_functions(job));

	view->profile = &job->profile;
	view->colour = console_has_colour(job->file.stream);
	if (view->min_percent == NO_LIMIT_GIVEN)
		view->min_percent = isatty(fileno(job->file.stream)) ? TERMINAL_MIN_PERCENT : 0;
	if (job->format == FORMAT_HTML)
		TRY(html_code_begin(&job->code, &options->annotate.paths));
	TRY(write_functions(job));
	if (job->format == FORMAT_HTML)
		TRY(write_page(job));
	if (job->format == FORMAT_JSON)
		TRY(finish_json(job));
	return outfile_commit(&job->file);
}

static struct sonde_error *check_usage(struct options *options, char **operands)
{
	if (operands[0] && (operands[1] || options->symbol))
		return error_new(SONDE_ERROR_USAGE,
				 "annotate takes one symbol\nquote a name that has spaces in it");
	options->symbol = options->symbol ?: operands[0];
	if (!options->binary)
		return input_check_output(&options->input, options->output);
	if (options->input.path || options->event || options->filter.active)
		return error_new(SONDE_ERROR_USAGE,
				 "--binary reads no recording, so -i, -e and filters do not apply\n"
				 "to say where a recording's binaries are, use --symfs");
	if (error_discard(input_check_output(&(struct input_options){ options->binary },
					     options->output)))
		return error_new(SONDE_ERROR_USAGE, "the output %s is the binary itself",
				 options->output);
	return NULL;
}

extern const struct command annotate_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .top = DEFAULT_TOP, .view.min_percent = NO_LIMIT_GIVEN };
	char **operands;
	int format;

	TRY(command_parse(&annotate_command, argc, argv, &options, &operands));
	TRY(check_usage(&options, operands));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(format_choose(formats, options.format, options.output, &format));

	CLEANUP(job_free) struct job job = { &options, format, console_notes(WARNINGS_KEPT) };
	struct sonde_error *error = run_job(&job);

	console_print_warnings(&job.notes);
	return error ?: browser_open(&options.browser);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "Show which instructions and source lines are hot",
	.operands = "[SYMBOL]",
	.description =
		"Disassembles the code of any supported architecture on any host. SYMBOL is a\n"
		"function's name or an address in it. A function includes its inlined code.\n"
		"\n"
		"  sonde annotate                        the hottest functions of perf.data\n"
		"  sonde annotate parse_line             one function\n"
		"  sonde annotate --source-map /src=.    with sources that have moved\n"
		"  sonde annotate --binary ./app main    code alone, with no recording",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "Functions", choice_flags, 0 },
			{ "View", view_flags, 0 },
			{ "Source", source_flags, FIELD(annotate) },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.run = run,
};
