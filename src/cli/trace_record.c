/* sonde trace --engine pt and --engine sample: a recording, and then its timeline. */
#include <errno.h>

#include "analysis/recorded_calls.h"
#include "base/temporary.h"
#include "branch/watch.h"
#include "cli/console.h"
#include "cli/trace_flags.h"

enum {
	DEFAULT_HZ = 10000,
	/* At that rate, the recorder's usual copies would fill a ring between two looks at it. */
	STACK_BYTES = 16 << 10,
	/*
	 * Mappings and context switches are few, and what may be locked is better spent on trace.
	 */
	SIDEBAND_RING_BYTES = 256 << 10,
};

struct scratch_file {
	struct buffer folder, path;
};

static void scratch_file_remove(struct scratch_file *file)
{
	if (file->path.bytes.count) {
		unlink(buffer_string(&file->path));
		rmdir(buffer_string(&file->folder));
	}
	buffer_free(&file->folder);
	buffer_free(&file->path);
}

static struct sonde_error *scratch_file_name(struct scratch_file *file)
{
	const char *parent = temporary_folder();

	buffer_printf(&file->folder, "%s/sonde-XXXXXX", parent);
	TRY(buffer_check(&file->folder));
	if (!mkdtemp(file->folder.bytes.items))
		return error_advise(error_os(errno, "cannot make a folder in %s", parent),
				    "set TMPDIR, or name a file for the recording with --keep");
	buffer_printf(&file->path, "%s/perf.data", buffer_string(&file->folder));
	return buffer_check(&file->path);
}

static struct sonde_error *choose_events(const struct trace_run *run, struct record_flags *record,
					 struct event_list *events)
{
	const struct machine *machine = &run->station->machine;

	if (run->flags->engine == ENGINE_PT) {
		record->ring_bytes = record->ring_bytes ?: SIDEBAND_RING_BYTES;
		record->sampling.call_graph.method = CALL_GRAPH_NONE;
		return pt_choose_events(machine, &record->scope, run->flags->with_kernel,
					run->notes, events);
	}
	if (!record->sampling.frequency_hz)
		record->sampling.frequency_hz = MIN(
			DEFAULT_HZ,
			machine_kernel_setting(machine, "perf_event_max_sample_rate", DEFAULT_HZ));
	if (!record->sampling.call_graph.stack_bytes)
		record->sampling.call_graph.stack_bytes = STACK_BYTES;
	return record_flags_events(record, machine, run->notes, events);
}

static void announce_hit(const struct watch_options *options, unsigned int hits)
{
	console_notice("%s was called (%u of %u)", options->trigger, hits, options->hit_count);
}

static struct sonde_error *make_recording(const struct trace_run *run, const char *path,
					  int *status)
{
	const struct trace_flags *flags = run->flags;
	CLEANUP(event_list_free) struct event_list events = { 0 };
	struct record_flags record = flags->record;
	struct station station = *run->station;
	struct watch watch = watch_make(&(struct watch_options){
		.takes_snapshots = flags->engine == ENGINE_PT,
		.ring_bytes = flags->snapshot_bytes,
		.trigger = flags->trigger,
		.hit_count = flags->snapshots,
		.on_hit = record.quiet ? NULL : announce_hit,
	});

	station.output_path = path;
	TRY(choose_events(run, &record, &events));
	return record_run(&(struct record_run){ &record, &station, &events, run->notes,
						.addon = &watch.addon,
						.diverts_output = run->diverts_output,
						.is_temporary = !flags->record.output },
			  status);
}

struct sonde_error *trace_by_recording(const struct trace_run *run, int *status)
{
	CLEANUP(scratch_file_remove) struct scratch_file scratch = { 0 };
	CLEANUP(recording_closep) struct recording *recording = NULL;
	const char *kept = run->flags->record.output;

	if (!kept)
		TRY(scratch_file_name(&scratch));
	struct recording_options input = { .path = kept ?: buffer_string(&scratch.path),
					   .notes = run->notes };

	TRY(make_recording(run, input.path, status));
	TRY(recording_open(&input, &recording));
	/* From here on Ctrl-C ends sonde at once, and would leave the file behind. */
	scratch_file_remove(&scratch);
	TRY(recorded_calls_send(recording, true, 0, reconstruction_sink(run->reconstruction)));
	TRY(reconstruction_finish(run->reconstruction, 0));
	TRY(station_await_turn(run->station, stdout));
	return timeline_output_write(&run->flags->timeline, run->timeline, run->notes);
}
