/* Runs the recording that the flags describe, and says how it went. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/console.h"
#include "cli/record_flags.h"
#include "cli/station_source.h"
#include "record/recorder.h"
#include "remote/detach.h"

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

static void warn_of_gaps(const struct recorder_summary *summary, bool is_local, struct notes *notes)
{
	uint64_t lost = summary->losses.lost_samples;

	if (lost)
		notes_warn(notes,
			   "%" PRIu64
			   " samples (%.1f%%) were lost because the ring buffers were full%s\n"
			   "lower the rate with -F, or enlarge the buffers with -m",
			   lost, 100.0 * lost / (lost + summary->samples),
			   is_local ? "" : ", as happens when the connection is too slow");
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
	if (summary->stacks_beyond_gap * 100 > summary->samples)
		notes_warn(notes,
			   "%.1f%% of the stacks are truncated at a page that was not in memory, "
			   "such as the unused part of a large array\n"
			   "a larger copy will not help: only frame pointers lead past it "
			   "(-fno-omit-frame-pointer)",
			   100.0 * summary->stacks_beyond_gap / summary->samples);
}

static void announce_start(void)
{
	console_notice("recording; press Ctrl-C to stop");
}

static void print_summary(const struct recorder_summary *summary, const char *path)
{
	bool is_small = summary->size_bytes < 1000000;

	console_notice("wrote %" PRIu64 " sample%s to %s (%.1f %s)", summary->samples,
		       summary->samples == 1 ? "" : "s",
		       strcmp(path, "-") == 0 ? "standard output" : path,
		       summary->size_bytes / (is_small ? 1e3 : 1e6), is_small ? "kB" : "MB");
}

/* The file that is to be written, and the store beside it. */
struct product {
	struct recorder_options options;
	bool quiet;
};

static void product_close(struct product *product)
{
	store_closep(&product->options.store);
}

static struct sonde_error *product_open(struct product *product, const struct station *station)
{
	struct recorder_options *options = &product->options;

	options->path = station->output_path;
	if (station_is_one_of_several(station) && strcmp(options->path, "-") == 0)
		return error_new(SONDE_ERROR_USAGE,
				 "several recordings cannot share standard output");
	notes_demote(options->notes, store_open(NULL, 0, &options->store));
	return recorder_new_id(&options->recording_id);
}

static struct sonde_error *product_write(const struct product *product,
					 struct record_source *source)
{
	struct recorder_summary summary;

	TRY(recorder_run(source, &product->options, &summary));
	warn_of_gaps(&summary, source->is_local, product->options.notes);
	if (!product->quiet)
		print_summary(&summary, product->options.path);
	return NULL;
}

static struct local_options describe_source(const struct record_run *run)
{
	const struct record_flags *flags = run->flags;

	return (struct local_options){
		.capture = { .events = run->events,
			     .scope = &flags->scope,
			     .machine = &run->station->machine,
			     .ring_bytes = flags->ring_bytes,
			     .duration_ns = flags->duration_ns,
			     .trim_stacks = flags->sampling.call_graph.method == CALL_GRAPH_AUTO,
			     .addon = run->addon,
			     .notes = run->notes },
		.command = flags->command[0] ? flags->command : NULL,
		.runtime_support = !flags->no_runtime_support,
	};
}

struct sonde_error *record_run(const struct record_run *run, int *status)
{
	const struct record_flags *flags = run->flags;
	struct local_options options = describe_source(run);
	CLEANUP(buffer_free) struct buffer command_text = { 0 };
	CLEANUP(vec_free) string_vec command_line = { 0 };

	TRY(read_own_command_line(&command_text, &command_line));
	CLEANUP(product_close)
	struct product product = { { .compression_level = flags->compression_level,
				     .flatten_stacks = options.capture.trim_stacks,
				     .command_line = command_line,
				     .notes = run->notes },
				   flags->quiet || run->is_temporary };
	CLEANUP(station_source_close) struct station_source source = { 0 };

	TRY(product_open(&product, run->station));
	options.divert_output =
		run->diverts_output || path_is_standard_output(product.options.path);
	TRY(station_source_open(&source, run->station, &options, flags->quiet));
	if (!options.command && !flags->duration_ns && !flags->quiet)
		product.options.on_started = announce_start;
	TRY(product_write(&product, source.records));
	*status = source.records->exit_status;
	return NULL;
}

struct assignment {
	const struct record_flags *flags;
	record_event_chooser *choose_events;
};

static struct sonde_error *record_on_station(const struct station *station, void *context,
					     int *status)
{
	CLEANUP(notes_free) struct notes notes = console_notes(WARNINGS_AT_ONCE);
	CLEANUP(event_list_free) struct event_list events = { 0 };
	const struct assignment *assignment = context;

	TRY(assignment->choose_events(assignment->flags, &station->machine, &notes, &events));
	return record_run(&(struct record_run){ assignment->flags, station, &events, &notes },
			  status);
}

struct sonde_error *record_on_stations(const struct record_flags *flags,
				       record_event_chooser *choose_events, int *status)
{
	return stations_run(&flags->station, flags->output ?: "perf.data", record_on_station,
			    &(struct assignment){ flags, choose_events }, status);
}

struct sonde_error *record_detach(const struct record_run *run, const char *label)
{
	CLEANUP(buffer_free) struct buffer command_text = { 0 };
	CLEANUP(vec_free) string_vec command_line = { 0 };
	struct local_options options = describe_source(run);
	struct job job = station_source_job(&options);

	TRY(read_own_command_line(&command_text, &command_line));
	job.command_line = command_line;
	job.compression_level = run->flags->compression_level;
	return detach_start(run->station->connection, label, &job);
}

struct sonde_error *record_fetched(struct remote_run *run, const struct station *station,
				   struct notes *notes)
{
	CLEANUP(product_close)
	struct product product = { { .compression_level = run->job->compression_level,
				     .flatten_stacks = run->job->flatten_stacks,
				     .command_line = run->job->command_line,
				     .notes = notes } };

	TRY(product_open(&product, station));
	return product_write(&product, &run->records.source);
}
