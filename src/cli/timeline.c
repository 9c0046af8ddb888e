/* sonde timeline: a recording, or the text of `perf script`, as each thread's calls over time. */
#include "views/sched/timeline.h"
#include "base/file.h"
#include "cli/console.h"
#include "cli/input_flags.h"
#include "cli/timeline_flags.h"
#include "replay/command_line.h"
#include "views/timeline/sources.h"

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

static struct sonde_error *read_recording(const struct options *options, struct notes *notes,
					  struct timeline *timeline)
{
	CLEANUP(recording_closep) struct recording *recording = NULL;

	TRY(input_open(&options->input, notes, &recording));
	if (options->output.shows_arguments)
		TRY(command_line_describe(recording, true, &timeline->strings.arena,
					  &timeline->command));
	if (sched_is_recorded(recording->meta) && !options->stacks)
		return sched_fill_timeline(recording, timeline);
	return timeline_read_recording(
		timeline, recording,
		&(struct call_options){ options->input.jobs, options->inline_frames,
					options->output.filter.filter.comms });
}

static struct sonde_error *read_input(struct options *options, struct notes *notes,
				      struct timeline *timeline)
{
	CLEANUP(closep) int fd = -1;
	const char *name;

	/* An input that does not open is explained as it is by every command. */
	if (error_discard(file_open_input(input_path(&options->input), &fd, &name)))
		return read_recording(options, notes, timeline);
	if (!recording_recognise(fd))
		return timeline_read_text(
			timeline,
			&(struct recording_options){ name, fd, options->input.symfs, .notes = notes,
						     .jobs = options->input.jobs });
	/* A named pipe cannot be opened again once its writer has gone. */
	options->input.path = name;
	options->input.fd = fd;
	return read_recording(options, notes, timeline);
}

extern const struct command timeline_command;

static struct sonde_error *run(int argc, char **argv, int *status UNUSED)
{
	CLEANUP(options_free) struct options options = { .inline_frames = true };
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
	.summary = "Show each thread's calls over time",
	.description = "Turns branches or sampled stacks into nested spans for each thread. The\n"
		       "input is perf.data, with Intel PT or samples, or text from 'perf script'.\n"
		       "A recording of the scheduler becomes tracks for each CPU and thread.\n"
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
			{ "Stacks in perf.data", stack_flags, 0 },
			{ 0 },
		},
	.run = run,
};
