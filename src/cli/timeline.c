/* sonde timeline: a recording, or the text of `perf script`, as each thread's calls over time. */
#include "views/sched/timeline.h"
#include "base/file.h"
#include "cli/console.h"
#include "cli/input_flags.h"
#include "cli/job_flags.h"
#include "cli/timeline_flags.h"
#include "perfdata/intel_pt.h"
#include "replay/command_line.h"
#include "views/timeline/sources.h"
#include "views/timeline/tracepoints.h"

struct options {
	struct input_options input;
	struct timeline_options output;
	bool inline_frames;
	bool stacks;
};

static void options_free(struct options *options)
{
	timeline_options_free(&options->output);
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag stack_flags[] = {
	{ 0, "inline", NULL, FLAG_ON, FIELD(inline_frames),
	  "show inlined functions as frames of their own (default)" },
	{ 0, "no-inline", NULL, FLAG_OFF, FIELD(inline_frames), "leave them out" },
	{ 0, "stacks", NULL, FLAG_ON, FIELD(stacks),
	  "show the stacks of a recording of the scheduler, not its switches" },
	{ 0 },
};

static struct sonde_error *parse_job_label(const char *value, void *field)
{
	const struct filter_options *options = field;

	TRY(filter_parse_label(value, field));
	if (options->filter.labels.count)
		return error_new(SONDE_ERROR_USAGE, "a timeline takes only the labels of jobs");
	return NULL;
}

static const struct flag label_flags[] = {
	FILTER_FLAG(0, "label", "LABEL=VALUE",
		    "only the jobs with this label, as in user=ada; may be repeated",
		    parse_job_label),
	{ 0 },
};

static struct sonde_error *refuse_sample_filters(const struct options *options)
{
	if (job_choice_is_active(&options->output.filter.filter.jobs))
		return error_new(
			SONDE_ERROR_USAGE,
			"--cgroup, --job, --pod and --label choose samples, and this timeline is not made of those");
	if (!stack_filter_is_active(&options->output.filter.filter.stacks))
		return NULL;
	return error_new(
		SONDE_ERROR_USAGE,
		"--focus, --ignore, --hide and --own choose samples, and this timeline is not made of those\n"
		"-S keeps the calls of some functions");
}

static struct sonde_error *read_recording(struct options *options, struct notes *notes,
					  struct timeline *timeline)
{
	CLEANUP(recording_closep) struct recording *recording = NULL;

	TRY(input_open(&options->input, notes, &recording));
	if (options->output.shows_arguments)
		TRY(command_line_describe(recording, true, &timeline->strings.arena,
					  &timeline->command));

	const struct sample_filter *filter = &options->output.filter.filter;
	bool shows_scheduler = sched_is_recorded(recording->meta) && !options->stacks;

	options->output.clock = recording->meta->clock;
	if (shows_scheduler || intel_pt_find_event(recording->meta))
		TRY(refuse_sample_filters(options));

	CLEANUP(tracepoint_tracks_freep) struct tracepoint_tracks *tracepoints = NULL;
	struct call_options calls = { options->input.jobs, options->inline_frames, filter->comms,
				      filter->stacks, filter->jobs };

	TRY(tracepoint_tracks_new(recording, timeline, shows_scheduler, &tracepoints));
	TRY(shows_scheduler ? sched_fill_timeline(recording, timeline)
			    : timeline_read_recording(timeline, recording, &calls));
	return tracepoint_tracks_draw(tracepoints);
}

static struct sonde_error *read_input(struct options *options, struct notes *notes,
				      struct timeline *timeline)
{
	CLEANUP(closep) int fd = -1;
	const char *name;

	/* An input that does not open is explained as it is by every command. */
	if (options->input.more_path_count ||
	    error_discard(file_open_input(input_path(&options->input), &fd, &name)))
		return read_recording(options, notes, timeline);
	if (!recording_recognise(fd)) {
		TRY(refuse_sample_filters(options));
		return timeline_read_text(
			timeline,
			&(struct recording_options){ name, fd, options->input.symfs, .notes = notes,
						     .jobs = options->input.jobs });
	}
	/* A named pipe cannot be opened again once its writer has gone. */
	options->input.path = name;
	options->input.fd = fd;
	return read_recording(options, notes, timeline);
}

extern const struct command timeline_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free)
	struct options options = { .input.filter = &options.output.filter.filter,
				   .inline_frames = true };
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_KEPT);
	CLEANUP(timeline_free) struct timeline timeline = { 0 };

	TRY(command_parse(&timeline_command, argc, argv, &options, NULL));
	TRY(input_check_output(&options.input, options.output.path));
	TRY(timeline_output_open(&options.output));
	TRY(read_input(&options, &notes, &timeline));
	return timeline_output_write(&options.output, &timeline, &notes);
}

const struct command timeline_command = {
	.name = "timeline",
	.summary = "show each thread's calls over time",
	.description = "Turns branches or sampled stacks into nested spans for each thread. The\n"
		       "input is perf.data, with Intel PT or samples, or text from 'perf script'.\n"
		       "A recording of the scheduler becomes tracks for each CPU and thread.\n"
		       "Tracepoints become marks, or tracks of interrupts, disks and CPU states.\n"
		       "Open a .pftrace file at https://ui.perfetto.dev.\n"
		       "\n"
		       "  sonde timeline -o trace.pftrace\n"
		       "  sonde timeline -i branches.txt -S handle_request\n"
		       "  perf script --ns | sonde timeline -i - --time +1,+1.01",
	.groups =
		(const struct flag_group[]){
			{ "Input", input_flags, FIELD(input) },
			{ "Output", timeline_output_flags, FIELD(output) },
			{ "Filters", timeline_filter_flags, FIELD(output) },
			{ "Filters on stacks", stack_filter_flags, FIELD(output.filter) },
			{ "Jobs", job_flags, FIELD(output.filter) },
			{ "Labels of jobs", label_flags, FIELD(output.filter) },
			{ "Stacks in perf.data", stack_flags, 0 },
			{ 0 },
		},
	.run = run,
};
