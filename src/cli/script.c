/* sonde script: every sample of a recording as text. */
#include "views/script/output/script.h"
#include "base/outfile.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"

struct options {
	struct input_options input;
	struct filter_options filter;
	struct script_options script;
	/* The fields that -F named, which the recording is expected to have. */
	bool named[SCRIPT_FIELD_COUNT];
	bool inline_frames;
	const char *output;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
}

static struct sonde_error *parse_fields(const char *value, void *field)
{
	CLEANUP(freep) char *words = strdup(value);
	struct options *options = field;
	char *rest = words;
	bool is_first = true;

	if (!words)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest)); is_first = false) {
		bool is_change = *word == '+' || *word == '-';
		int index;

		TRY(choice_parse(word + is_change, script_field_names, &index));
		if (is_first && !is_change)
			memset(options->script.fields, 0, sizeof(options->script.fields));
		options->named[index] = options->script.fields[index] = *word != '-';
	}
	return is_first ? error_new(SONDE_ERROR_USAGE, "no field is given") : NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag script_flags[] = {
	{ 'F', "fields", "FIELDS", FLAG_CUSTOM, 0,
	  "any of comm, pid, tid, cpu, time, period, event, addr, weight, ip, sym, symoff, dso, "
	  "srcline and brstack; +FIELD and -FIELD change the default",
	  .parse = parse_fields },
	{ 0, "ns", NULL, FLAG_ON, FIELD(script.nanoseconds), "give times to the nanosecond" },
	{ 'G', "hide-call-graph", NULL, FLAG_ON, FIELD(script.hide_stacks),
	  "one line for each sample, without its callers" },
	{ 0, "inline", NULL, FLAG_ON, FIELD(inline_frames),
	  "show inlined functions as frames of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(inline_frames), "leave them out" },
	OUTPUT_FLAG(FIELD(output)),
	{ 0 },
};

static void warn_of_absent_fields(const struct options *options, const struct meta *meta)
{
	for (enum script_field field = 0; field < SCRIPT_FIELD_COUNT; field++) {
		bool recorded = false;

		vec_for_each (event, &meta->events)
			recorded |= script_event_has(event, field);
		if (options->named[field] && !recorded)
			console_notice("the samples have no %s field, so it is left out",
				       script_field_names[field]);
	}
}

static struct sonde_error *write_samples(struct sample_stream *samples, struct script *script)
{
	while (!ferror_unlocked(script->stream)) {
		const struct named_sample *sample;

		TRY(sample_stream_next(samples, &sample));
		if (!sample)
			break;
		TRY(script_write(script, sample));
	}
	return NULL;
}

static struct sonde_error *print_recording(const struct options *options,
					   struct recording *recording, struct outfile *file)
{
	struct sample_options needs = {
		.jobs = options->input.jobs,
		.detail = options->script.fields[SCRIPT_SRCLINE] ? DETAIL_LINES : DETAIL_ADDRESSES,
		.leaf_only = options->script.hide_stacks,
		.inline_frames = options->inline_frames,
		.keep_branches = options->script.fields[SCRIPT_BRSTACK],
		.filter = options->filter.filter,
	};
	CLEANUP(script_free)
	struct script script = { file->stream, recording->meta, options->script };
	CLEANUP(sample_stream_freep) struct sample_stream *samples = NULL;
	CLEANUP(quality_free) struct quality quality = { 0 };

	TRY(sample_stream_new(recording, &needs, &samples));
	TRY(write_samples(samples, &script));
	TRY(outfile_commit(file));
	notes_progress(recording->notes, NULL, 0, 0);

	warn_of_absent_fields(options, recording->meta);
	TRY(sample_stream_assess(samples, &quality));
	vec_for_each (warning, &quality.warnings)
		console_warning(*warning);
	return NULL;
}

extern const struct command script_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .script = script_default_options(), .inline_frames = true };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(outfile_close) struct outfile file = { 0 };

	TRY(command_parse(&script_command, argc, argv, &options, NULL));
	TRY(input_check_output(&options.input, options.output));
	TRY(outfile_open(&file, options.output));
	/* A progress line would be drawn in among the samples, or over a pager. */
	if (file.stream == stdout && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0)
		notes.on_progress = NULL;
	TRY(input_open(&options.input, &notes, &recording));
	return print_recording(&options, recording, &file);
}

const struct command script_command = {
	.name = "script",
	.summary = "Print every sample of a recording",
	.description = "Prints the samples in time order, in the layout of 'perf script', which\n"
		       "speedscope and the stackcollapse-perf scripts read. Warnings about the\n"
		       "recording go to standard error.\n"
		       "\n"
		       "  sonde script >profile.linux-perf.txt\n"
		       "  sonde script -G -F time,tid,sym\n"
		       "  sonde script -F +pid,+srcline --time +1,+1.01",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "Output", script_flags, 0 },
			{ "Filters", filter_flags, FIELD(filter) },
			{ 0 },
		},
	.run = run,
};
