/* sonde script: every sample of a recording as text. */
#include "views/script/output/script.h"
#include "base/outfile.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/format.h"
#include "cli/input_flags.h"
#include "cli/job_flags.h"
#include "cli/perf_flags.h"
#include "views/machine/output/recording_info.h"
#include "views/script/output/sideband.h"

struct options {
	struct input_options input;
	struct filter_options filter;
	struct script_options script;
	/* The fields that -F named, which the recording is expected to have. */
	bool named[SCRIPT_FIELD_COUNT];
	bool inline_frames;
	const char *output;
	struct perf_options perf;
};

static void options_free(struct options *options)
{
	filter_options_free(&options->filter);
}

static struct sonde_error *choose_fields(struct options *options, enum script_layout layout,
					 const char *list)
{
	CLEANUP(freep) char *words = strdup(list);
	bool *fields = options->script.fields[layout];
	char *rest = words;
	bool is_first = true;

	if (!words)
		return error_no_memory();
	for (const char *word; (word = strtok_r(rest, ", \t\r\n", &rest)); is_first = false) {
		bool is_change = *word == '+' || *word == '-';
		int index;

		TRY(choice_parse(word + is_change, script_field_names, &index));
		if (is_first && !is_change)
			memset(fields, 0, sizeof(options->script.fields[layout]));
		options->named[index] = fields[index] = *word != '-';
		if (layout == LAYOUT_TRACEPOINTS && index >= SCRIPT_IP && index <= SCRIPT_DSOFF)
			options->script.locates_tracepoints |= fields[index];
	}
	return is_first ? error_new(SONDE_ERROR_USAGE, "no field is given") : NULL;
}

/* As in perf, "trace:" keeps the list to tracepoints, and "sw:" or "hw:" to other events. */
static struct sonde_error *parse_fields(const char *value, void *field)
{
	if (text_starts_with(value, "trace:"))
		return choose_fields(field, LAYOUT_TRACEPOINTS, strchr(value, ':') + 1);
	if (text_starts_with(value, "sw:") || text_starts_with(value, "hw:"))
		return choose_fields(field, LAYOUT_SAMPLES, strchr(value, ':') + 1);
	return choose_fields(field, LAYOUT_SAMPLES, value)
		       ?: choose_fields(field, LAYOUT_TRACEPOINTS, value);
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag script_flags[] = {
	{ 'F', "fields", "FIELDS", FLAG_CUSTOM, 0,
	  "any of comm, pid, tid, cpu, misc, time, period, event, addr, weight, ip, sym, symoff, dso, dsoff, "
	  "srcline, brstack and trace; +FIELD and -FIELD change the default; trace:FIELDS is for tracepoints alone",
	  .parse = parse_fields },
	{ 0, "ns", NULL, FLAG_ON, FIELD(script.nanoseconds), "give times to the nanosecond" },
	{ 'G', "hide-call-graph", NULL, FLAG_ON, FIELD(script.hide_stacks),
	  "one line for each sample, without its callers" },
	{ 0, "inline", NULL, FLAG_ON, FIELD(inline_frames),
	  "show inlined functions as frames of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(inline_frames), "leave them out" },
	{ 0, "full-source-path", NULL, FLAG_ON, FIELD(script.full_paths),
	  "give source files with their folders" },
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

/* What script_write() takes its samples from. */
struct feed {
	const struct perf_options *perf;
	const struct recording *recording;
	struct sample_stream *samples;
	struct sideband sideband;
	FILE *stream;
	bool has_started;
	/* What times count from, and UINT64_MAX before the first sample. */
	uint64_t base_ns;
	struct named_sample shown;
};

static void feed_free(struct feed *feed)
{
	sideband_free(&feed->sideband);
}

static void adjust(struct feed *feed, struct named_sample *sample)
{
	const struct perf_options *perf = feed->perf;
	uint64_t time_ns = sample->origin.time_ns;

	if (perf->times_from_start || perf->times_from_previous) {
		sample->origin.time_ns -= MIN(feed->base_ns, time_ns);
		if (perf->times_from_previous || feed->base_ns == UINT64_MAX)
			feed->base_ns = time_ns;
	}
	sample->site_count = MIN(sample->site_count, perf->max_stack ?: UINT32_MAX);
}

static struct sonde_error *next_sample(void *context, const struct named_sample **shown,
				       struct buffer *text)
{
	struct feed *feed = context;
	const struct named_sample *sample;

	*shown = NULL;
	TRY(sample_stream_next(feed->samples, &sample));
	/* Only now has a pipe told of its events. Nothing else has been written yet. */
	if (!feed->has_started && (feed->perf->shows_header || feed->perf->header_only))
		recording_write_header(feed->stream, feed->recording);
	feed->has_started = true;
	if (feed->perf->header_only)
		return NULL;
	sideband_take(&feed->sideband, sample ? sample->tag : UINT64_MAX, text);
	if (sample) {
		feed->shown = *sample;
		adjust(feed, &feed->shown);
		*shown = &feed->shown;
	}
	return NULL;
}

static bool shows_other_records(const struct perf_options *perf)
{
	return perf->shows_mappings || perf->shows_tasks || perf->shows_switches ||
	       perf->shows_losses || perf->dumps_records;
}

static struct sonde_error *write_samples(const struct options *options,
					 const struct recording *recording,
					 struct sample_stream *samples, FILE *stream)
{
	const struct perf_options *perf = &options->perf;
	CLEANUP(feed_free)
	struct feed feed = { perf,
			     recording,
			     samples,
			     { &options->script, recording, perf->shows_mappings, perf->shows_tasks,
			       perf->shows_switches, perf->shows_losses, perf->dumps_records },
			     stream,
			     .base_ns = UINT64_MAX };

	if (shows_other_records(perf))
		sample_stream_observe(samples, sideband_observe, &feed.sideband);
	return script_write(&(struct script){ recording->meta, &options->script, next_sample, &feed,
					      options->input.jobs },
			    stream);
}

static struct sonde_error *print_recording(const struct options *options,
					   struct recording *recording, struct outfile *file)
{
	struct sample_options needs = {
		.jobs = options->input.jobs,
		.detail = script_options_show(&options->script, SCRIPT_SRCLINE) ? DETAIL_LINES
										: DETAIL_ADDRESSES,
		.leaf_only = options->script.hide_stacks,
		.inline_frames = options->inline_frames,
		.keep_mangled = options->perf.keeps_mangled,
		.keep_branches = script_options_show(&options->script, SCRIPT_BRSTACK),
		.keep_payloads = script_options_show(&options->script, SCRIPT_TRACE),
		.filter = options->filter.filter,
	};
	CLEANUP(sample_stream_freep) struct sample_stream *samples = NULL;
	CLEANUP(quality_free) struct quality quality = { 0 };

	TRY(sample_stream_new(recording, &needs, &samples));
	TRY(write_samples(options, recording, samples, file->stream));
	TRY(outfile_commit(file));
	notes_progress(recording->notes, NULL, 0, 0);
	/* The reader has had enough, and figures on a part of the recording would mislead. */
	if (ferror(file->stream) || options->perf.header_only)
		return NULL;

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
	struct options options = { .input.filter = &options.filter.filter,
				   .script = script_default_options(),
				   .inline_frames = true };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(outfile_close) struct outfile file = { 0 };

	TRY(command_parse(&script_command, argc, argv, &options, NULL));
	if (shows_other_records(&options.perf) &&
	    (options.perf.times_from_start || options.perf.times_from_previous))
		return error_new(SONDE_ERROR_USAGE,
				 "--reltime and --deltatime are for samples alone");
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
	.summary = "print every sample of a recording",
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
			{ "Jobs", job_flags, FIELD(filter) },
			{ 0 },
		},
	.perf_offset = FIELD(perf),
	.run = run,
};
