/* Runs the recording that the flags describe, and says how it went. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/console.h"
#include "cli/record_flags.h"
#include "record/local.h"
#include "record/recorder.h"

enum {
	MAX_COMMAND_LINE_BYTES = 16 << 20
};

/* @words then point into @text. */
static struct sonde_error *read_own_command_line(struct buffer *text, string_vec *words)
{
	TRY(file_read("/proc/self/cmdline", MAX_COMMAND_LINE_BYTES, text));
	for (size_t at = 0; at < text->bytes.count; at += strlen(*vec_last(words)) + 1)
		TRY(vec_push(words, text->bytes.items + at));
	return NULL;
}

static void warn_of_gaps(const struct recorder_summary *summary, struct notes *notes)
{
	uint64_t lost = summary->losses.lost_samples;

	if (lost)
		notes_warn(notes,
			   "%" PRIu64
			   " samples (%.1f%%) were lost because the ring buffers were full\n"
			   "lower the rate with -F, or enlarge the buffers with -m",
			   lost, 100.0 * lost / (lost + summary->samples));
	if (summary->losses.throttles)
		notes_warn(notes,
			   "the kernel throttled sampling %" PRIu64
			   " times, so some time has no samples\nlower the rate with -F",
			   summary->losses.throttles);
	if (summary->stacks_beyond_copy * 100 > summary->samples)
		notes_warn(notes,
			   "%.1f%% of the stacks were deeper than their copy, and are truncated\n"
			   "--call-graph auto,%d copies the most that the kernel can",
			   100.0 * summary->stacks_beyond_copy / summary->samples,
			   SAMPLING_MAX_STACK_BYTES);
}

static void print_summary(const struct recorder_summary *summary, const char *path)
{
	bool is_small = summary->size_bytes < 1000000;

	console_notice("wrote %" PRIu64 " sample%s to %s (%.1f %s)", summary->samples,
		       summary->samples == 1 ? "" : "s",
		       strcmp(path, "-") == 0 ? "standard output" : path,
		       summary->size_bytes / (is_small ? 1e3 : 1e6), is_small ? "kB" : "MB");
}

static struct sonde_error *record_locally(const struct record_run *run,
					  const struct recorder_options *options, int *status)
{
	const struct record_flags *flags = run->flags;
	CLEANUP(local_source_close) struct local_source local = { 0 };
	struct local_options local_options = {
		.capture = { .events = run->events,
			     .scope = &flags->scope,
			     .machine = run->machine,
			     .ring_bytes = flags->ring_bytes,
			     .duration_ns = flags->duration_ns,
			     .trim_stacks = options->flatten_stacks,
			     .notes = run->notes },
		.command = run->command[0] ? run->command : NULL,
		.divert_output = strcmp(options->path, "-") == 0,
		.runtime_support = !flags->no_runtime_support,
		.store = options->store,
		.recording_id = options->recording_id,
	};
	struct recorder_summary summary;

	TRY(local_source_open(&local, &local_options));
	if (local.launch.notice && !flags->quiet)
		console_notice("%s", local.launch.notice);
	if (!run->command[0] && !flags->duration_ns && !flags->quiet)
		console_notice("recording; press Ctrl-C to stop");
	TRY(recorder_run(&local.source, options, &summary));
	warn_of_gaps(&summary, run->notes);
	if (!flags->quiet)
		print_summary(&summary, options->path);
	*status = capture_result(local.capture)->exit_status;
	return NULL;
}

struct sonde_error *record_run(const struct record_run *run, int *status)
{
	const struct record_flags *flags = run->flags;
	CLEANUP(buffer_free) struct buffer command_text = { 0 };
	CLEANUP(vec_free) string_vec command_line = { 0 };
	CLEANUP(store_closep) struct store *store = NULL;

	notes_demote(run->notes, store_open(NULL, 0, &store));
	TRY(read_own_command_line(&command_text, &command_line));
	struct recorder_options options = {
		.path = flags->output ? flags->output : "perf.data",
		.compression_level = flags->compression_level,
		.flatten_stacks = flags->sampling.call_graph.method == CALL_GRAPH_AUTO,
		.store = store,
		.command_line = command_line,
		.notes = run->notes,
	};

	TRY(recorder_new_id(&options.recording_id));
	return record_locally(run, &options, status);
}
