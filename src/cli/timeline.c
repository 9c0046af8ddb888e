/* sonde timeline: a recording, or the text of `perf script`, as each thread's calls over time. */
#include <errno.h>
#include <fcntl.h>

#include "analysis/reconstruct.h"
#include "analysis/recorded_calls.h"
#include "analysis/sched_timeline.h"
#include "base/file.h"
#include "binary/binary.h"
#include "branch/text.h"
#include "cli/console.h"
#include "cli/input_flags.h"
#include "cli/timeline_flags.h"
#include "pack/pack.h"
#include "replay/command_line.h"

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

/* Looks at the start of a file or a pipe, and leaves it there to be read. */
static ssize_t peek(int fd, char *bytes, size_t size_bytes)
{
	ssize_t got = pread(fd, bytes, size_bytes, 0);
	int copy[2];

	if (got >= 0 || errno != ESPIPE || pipe2(copy, O_CLOEXEC) < 0)
		return got;
	got = tee(fd, copy[1], size_bytes, 0);
	if (got > 0)
		got = read(copy[0], bytes, got);
	close(copy[0]);
	close(copy[1]);
	return got;
}

static bool is_recording(int fd)
{
	char start[8];
	ssize_t got = peek(fd, start, sizeof(start));

	if (got <= 0)
		return got < 0 && errno == EISDIR;
	return memcmp(start, "PERFILE2", got) == 0 || memcmp(start, "2ELIFREP", got) == 0 ||
	       memcmp(start, "PERFFILE", got) == 0 || pack_recognise(fd);
}

static struct sonde_error *read_recording(const struct options *options, struct notes *notes,
					  struct timeline *timeline)
{
	CLEANUP(recording_closep) struct recording *recording = NULL;
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;

	TRY(input_open(&options->input, notes, &recording));
	if (options->output.shows_arguments)
		TRY(command_line_describe(recording, true, &timeline->strings.arena,
					  &timeline->command));
	if (sched_is_recorded(recording->meta) && !options->stacks)
		return sched_fill_timeline(recording, timeline);
	TRY(reconstruction_new(timeline, notes, &reconstruction));
	TRY(recorded_calls_send(recording, options->inline_frames, options->input.jobs,
				reconstruction_sink(reconstruction)));
	return reconstruction_finish(reconstruction, options->input.jobs);
}

static struct sonde_error *read_text(const struct options *options, int fd, const char *name,
				     struct notes *notes, struct timeline *timeline)
{
	CLEANUP(reconstruction_freep) struct reconstruction *reconstruction = NULL;
	/* Text has its names already, so a binary that is missing is not worth a warning. */
	struct binary_options quiet = { .symfs = options->input.symfs };
	CLEANUP(binary_set_freep) struct binary_set *binaries = NULL;

	TRY(reconstruction_new(timeline, notes, &reconstruction));

	const struct branch_sink *sink = reconstruction_sink(reconstruction);
	if (isatty(fd))
		console_notice("reading text from the terminal; end it with Ctrl-D");
	TRY(branch_text_read(fd, name, sink, notes));
	TRY(binary_set_new(&quiet, &binaries));
	TRY(branch_text_find_symbols(sink->functions, binaries));
	return reconstruction_finish(reconstruction, options->input.jobs);
}

static struct sonde_error *read_input(struct options *options, struct notes *notes,
				      struct timeline *timeline)
{
	CLEANUP(closep) int fd = -1;
	const char *name;

	/* An input that does not open is explained as it is by every command. */
	if (error_discard(file_open_input(input_path(&options->input), &fd, &name)))
		return read_recording(options, notes, timeline);
	if (!is_recording(fd))
		return read_text(options, fd, name, notes, timeline);
	/* A named pipe cannot be opened again once its writer has gone. */
	if (lseek(fd, 0, SEEK_CUR) < 0 && errno == ESPIPE && dup2(fd, STDIN_FILENO) >= 0)
		options->input.path = "-";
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
