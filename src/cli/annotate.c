/* sonde annotate: which instructions and source lines are hot. */
#include <errno.h>

#include "base/outfile.h"
#include "base/parallel.h"
#include "binary/binary.h"
#include "cli/browser.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/job_flags.h"
#include "cli/source_flags.h"
#include "cli/view_flags.h"
#include "disasm/llvm.h"
#include "format/quality_json.h"
#include "format/style.h"
#include "replay/command_line.h"
#include "views/annotate/output/html_code.h"
#include "views/annotate/output/writers.h"
#include "views/profile/event_choice.h"
#include "views/profile/similar_names.h"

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
	struct perf_options perf;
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
struct annotate_run {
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

static void annotate_run_free(struct annotate_run *state)
{
	outfile_close(&state->file);
	html_code_free(&state->code);
	vec_free(&state->functions);
	annotator_free(state->annotator);
	profile_free(&state->profile);
	binary_set_free(state->binaries);
	recording_close(state->recording);
	notes_free(&state->notes);
}

static struct sonde_error *open_binary(struct annotate_run *state)
{
	const struct options *options = state->options;
	struct binary_options search = { .symfs = options->input.symfs, .notes = &state->notes };
	CLEANUP(elf_file_closep) struct elf_file *checked = NULL;

	/* A binary would only warn of what is wrong with its file. */
	TRY(elf_file_open(options->binary, &checked));

	CLEANUP(freep) char *path = realpath(options->binary, NULL);
	if (!path)
		return error_os(errno, "%s", options->binary);
	TRY(binary_set_new(&search, &state->binaries));
	return binary_set_get(state->binaries, &(struct binary_key){ path }, &state->binary);
}

static struct sonde_error *read_recording(struct annotate_run *state)
{
	struct options *options = state->options;
	u32_vec *events = &options->view.events;
	/* The page has the views of a report too. */
	bool is_page = state->format == FORMAT_HTML;
	struct sample_options needs = { .jobs = options->input.jobs,
					.leaf_only = !is_page,
					.inline_frames = is_page,
					.annotated_function = is_page ? NULL : options->symbol,
					.keep_samples = is_page,
					.joins_threads = !is_page };
	size_t kept = 0;

	annotate_require(&needs);
	TRY(input_open(&options->input, &state->notes, &state->recording));
	needs.filter = options->filter.filter;
	TRY(profile_build(state->recording, &needs, &state->profile));
	TRY(event_choose(&state->profile, options->event, events));
	vec_for_each (event, events)
		if (state->profile.events.items[*event].total.samples)
			events->items[kept++] = *event;
	events->count = kept ?: events->count;
	return NULL;
}

/* Loading LLVM takes as long as reading a short recording, so the two overlap. */
static struct sonde_error *prepare(void *context, size_t task, unsigned int worker UNUSED)
{
	struct annotate_run *state = context;

	if (task == 0)
		return state->options->binary ? open_binary(state) : read_recording(state);
	llvm_preload();
	return NULL;
}

static uint32_t leading_event(const struct annotate_run *state)
{
	const u32_vec *events = &state->options->view.events;

	return events->count ? events->items[0] : 0;
}

static bool has_samples(const struct annotate_run *state, const struct annotate_function *function)
{
	vec_for_each (event, &state->options->view.events)
		if (function->weights[*event].samples)
			return true;
	return false;
}

static struct sonde_error *choose_by_name(struct annotate_run *state)
{
	const struct options *options = state->options;

	if (state->binary)
		TRY(annotator_add_binary(state->annotator, state->binary));
	TRY(annotator_find(state->annotator, options->symbol, leading_event(state),
			   &state->functions));
	if (state->functions.count)
		return NULL;
	if (state->binary)
		return error_new(SONDE_ERROR_NOT_FOUND,
				 "%s has no function '%s'\nleave out the name to see them all",
				 options->binary, options->symbol);
	/* The name may well be in a binary that cannot be read. */
	TRY(annotator_list_hottest(state->annotator, leading_event(state), &state->functions));
	vec_for_each (function, &state->functions) {
		struct binary *binary = (*function)->binary;

		if (binary && binary_get_kind(binary) == BINARY_ELF && binary_code_failure(binary))
			return error_new(SONDE_ERROR_NOT_FOUND,
					 "cannot find the function '%s', which may be in %s: %s",
					 options->symbol, binary_name(binary),
					 binary_code_failure(binary));
	}

	CLEANUP(buffer_free) struct buffer similar = { 0 };

	similar_names_append(&similar, &state->profile, options->symbol);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "no sampled binary has a function '%s'%s\n'sonde report' lists those with "
			 "samples",
			 options->symbol, buffer_string(&similar));
}

/* Markers such as [not sampled: kernel] have no code. If there is nothing else, they say why. */
static void drop_markers(annotate_function_vec *functions)
{
	size_t kept = 0;

	vec_for_each (function, functions)
		if (!(*function)->is_marker)
			functions->items[kept++] = *function;
	functions->count = kept ?: functions->count;
}

static struct sonde_error *choose_functions(struct annotate_run *state)
{
	const struct options *options = state->options;
	annotate_function_vec *functions = &state->functions;

	if (options->symbol)
		return choose_by_name(state);
	if (state->binary) {
		TRY(annotator_list_all(state->annotator, state->binary, functions));
		if (!functions->count)
			return error_new(SONDE_ERROR_NOT_FOUND, "%s has no code", options->binary);
		return NULL;
	}
	TRY(annotator_list_hottest(state->annotator, leading_event(state), functions));
	if (!functions->count)
		return error_new(SONDE_ERROR_NOT_FOUND, "%s has no samples%s",
				 input_path(&options->input),
				 options->filter.active ? " that pass the filters" : "");
	drop_markers(functions);
	if (options->top)
		functions->count = MIN(functions->count, options->top);
	return NULL;
}

static struct sonde_error *write_list(struct annotate_run *state)
{
	const char *symbol = state->options->symbol;
	FILE *stream = state->file.stream;

	if (state->functions.count < 2 || (state->binary && !symbol))
		return NULL;
	if (symbol)
		fprintf(stream, "%zu functions match; give an address to choose one\n",
			state->functions.count);
	else
		fputs("The hottest functions\n", stream);
	TRY(annotate_write_list(stream, &state->options->view, &state->functions));
	putc('\n', stream);
	return NULL;
}

/* Output begins with the first function that has code, so that a failure leaves none. */
static struct sonde_error *write_function(struct annotate_run *state,
					  const struct annotation *annotation)
{
	const struct annotate_view *view = &state->options->view;
	bool is_first = !state->written++;

	if (state->format == FORMAT_HTML)
		return html_code_add(&state->code, annotation);
	if (state->format == FORMAT_TEXT) {
		if (is_first)
			TRY(write_list(state));
		else
			putc('\n', state->file.stream);
		return annotate_write_text(state->file.stream, view, annotation);
	}
	if (is_first) {
		state->json = json_begin_document(state->file.stream);
		json_begin_array(&state->json, "events");
		vec_for_each (event, &view->events)
			json_string(&state->json, NULL, state->profile.events.items[*event].name);
		json_end_array(&state->json);
		json_begin_array(&state->json, "functions");
	}
	return annotate_write_json(&state->json, view, annotation);
}

/* Of namesakes, text shows those that ran, if any did. */
static bool is_only_listed(const struct annotate_run *state,
			   const struct annotate_function *function)
{
	return state->format == FORMAT_TEXT && !has_samples(state, function) &&
	       has_samples(state, state->functions.items[0]);
}

/* A binary that is missing is missing for each of its functions, and one warning says so. */
static void note_later_failure(struct annotate_run *state, struct sonde_error *error, bool is_news)
{
	if (state->written || !state->binary)
		notes_weigh(&state->notes, is_news || state->binary, "%s",
			    sonde_error_message(error));
	sonde_error_free(error);
}

/* A function with no code to show is a warning, unless all are like that. */
static struct sonde_error *write_functions(struct annotate_run *state)
{
	CLEANUP(sonde_error_freep) struct sonde_error *first_failure = NULL;
	const struct binary *failed_binary = NULL;

	vec_for_each (function, &state->functions) {
		CLEANUP(annotation_free) struct annotation annotation = { 0 };

		if (is_only_listed(state, *function) || ferror(state->file.stream))
			continue;

		struct sonde_error *error =
			annotator_annotate(state->annotator, *function, &annotation);
		if (error && state->format == FORMAT_HTML)
			html_code_add_failure(&state->code, *function, error);
		if (!error)
			TRY(write_function(state, &annotation));
		else if (sonde_error_code(error) == SONDE_ERROR_NO_MEMORY ||
			 (state->binary && sonde_error_code(error) == SONDE_ERROR_UNSUPPORTED))
			return error;
		else if (!first_failure)
			first_failure = error;
		else
			note_later_failure(state, error, (*function)->binary != failed_binary);
		if (error)
			failed_binary = (*function)->binary;
	}
	if (!state->written)
		return TAKE(first_failure);
	notes_demote(&state->notes, TAKE(first_failure));
	return NULL;
}

static struct sonde_error *finish_json(struct annotate_run *state)
{
	json_end_array(&state->json);
	if (state->recording) {
		/* Again, for the warnings that annotating added. */
		TRY(quality_assess(&state->profile.quality, state->recording));
		quality_write_json(&state->json, &state->profile.quality);
	}
	json_end_object(&state->json);
	return NULL;
}

static struct sonde_error *write_page(struct annotate_run *state)
{
	const struct options *options = state->options;
	const char *command = NULL;

	if (state->recording) {
		TRY(quality_assess(&state->profile.quality, state->recording));
		TRY(command_line_describe(state->recording, options->shows_arguments,
					  &state->profile.names.arena, &command));
	}
	return annotate_write_html(
		state->file.stream, &options->view, options->binary ?: input_path(&options->input),
		state->recording ? state->recording->meta : NULL, command, &state->code);
}

static struct sonde_error *run_job(struct annotate_run *state)
{
	struct options *options = state->options;
	struct annotate_view *view = &options->view;

	TRY(outfile_open(&state->file, options->output));
	TRY(parallel_for(2, parallel_jobs(options->input.jobs), prepare, state));
	options->annotate.jobs = options->input.jobs;
	options->annotate.notes = &state->notes;
	TRY(annotator_new(&state->profile, &options->annotate, &state->annotator));
	TRY(choose_functions(state));

	view->profile = &state->profile;
	view->colour = perf_options_colour(&options->perf, style_suits(state->file.stream));
	if (view->min_percent == NO_LIMIT_GIVEN)
		view->min_percent = isatty(fileno(state->file.stream)) ? TERMINAL_MIN_PERCENT : 0;
	if (state->format == FORMAT_HTML)
		TRY(html_code_begin(&state->code, &options->annotate.paths));
	TRY(write_functions(state));
	if (state->format == FORMAT_HTML)
		TRY(write_page(state));
	if (state->format == FORMAT_JSON)
		TRY(finish_json(state));
	return outfile_commit(&state->file);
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

static struct sonde_error *honour_perf_options(struct options *options, enum format format)
{
	const struct perf_options *perf = &options->perf;

	if (format != FORMAT_TEXT && (perf->shows_encodings || perf->global_shares))
		return error_new(SONDE_ERROR_USAGE,
				 "--asm-raw and global shares are for text, and not for %s",
				 formats[format]);
	options->annotate.intel_syntax = perf->intel_syntax;
	options->annotate.keeps_encodings = perf->shows_encodings;
	options->view.global_shares = perf->global_shares;
	if (perf->global_shares)
		options->view.weight = equal_string(perf->global_shares, "global-hits")
					       ? WEIGHT_SAMPLES
					       : WEIGHT_PERIOD;
	return NULL;
}

extern const struct command annotate_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .input.filter = &options.filter.filter,
				   .top = DEFAULT_TOP,
				   .view.min_percent = NO_LIMIT_GIVEN };
	char **operands;
	int format;

	TRY(command_parse(&annotate_command, argc, argv, &options, &operands));
	TRY(check_usage(&options, operands));
	TRY(browser_prepare(&options.browser, &options.format, &options.output));
	TRY(format_choose(formats, options.format, options.output, &format));
	TRY(honour_perf_options(&options, format));

	CLEANUP(annotate_run_free)
	struct annotate_run state = { &options, format, console_notes(WARNINGS_KEPT) };
	struct sonde_error *error = run_job(&state);

	console_print_warnings(&state.notes);
	return error ?: browser_open(&options.browser);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show which instructions and source lines are hot",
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
			{ "Source code", source_flags, FIELD(annotate) },
			{ "Filters", filter_flags, FIELD(filter) },
			{ "Jobs", job_flags, FIELD(filter) },
			{ "Output", output_flags, 0 },
			{ 0 },
		},
	.perf_offset = FIELD(perf),
	.run = run,
};
