#include "record/session.h"

#include <inttypes.h>

#include "base/file.h"
#include "capture/sampling.h"

static struct sonde_error *prepare_recorder(struct session *session, const struct plan *plan,
					    const struct session_options *options)
{
	struct recorder_options *recorder = &session->recorder;

	if (options->target->is_one_of_several && equal_string(options->sink.path ?: "", "-"))
		return error_new(SONDE_ERROR_USAGE,
				 "several recordings cannot share standard output");
	*recorder = (struct recorder_options){ plan, options->sink, options->is_fleeting,
					       .notes = options->notes,
					       .progress = &session->progress };
	notes_demote(options->notes, store_open(NULL, 0, &recorder->store));
	return recorder_new_id(&recorder->recording_id);
}

struct sonde_error *session_open(struct session *session, const struct session_options *options)
{
	const struct target *target = options->target;
	struct plan *plan = options->plan;
	bool diverts = options->divert_output ||
		       (options->sink.path && path_is_standard_output(options->sink.path));

	TRY(prepare_recorder(session, plan, options));
	session->recorder.awaits_user = !plan->command && !plan->duration_ns;
	if (!target->connection) {
		session->source = &session->local.source;
		return local_source_open(&session->local,
					 &(struct local_options){ plan, &target->machine,
								  options->notes, diverts,
								  options->collector });
	}

	struct relay_options relay = target_relay_options(target, options->notes);

	if (diverts)
		relay.stdout_fd = STDERR_FILENO;
	session->measurement = (struct measurement){ MEASUREMENT_RECORD, *plan };
	session->source = &session->remote.records.source;
	return remote_run_prepare(&session->remote, target->connection, &session->measurement,
				  &relay);
}

struct sonde_error *session_open_fetched(struct session *session, struct remote_run *run,
					 const struct session_options *options)
{
	session->source = &run->records.source;
	return prepare_recorder(session, &run->measurement->plan, options);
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
			   " times, so some time has no samples\n" THROTTLE_ADVICE,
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

static void sum_up(const struct recorder_summary *summary, const char *path, struct notes *notes)
{
	uint64_t samples = summary->samples + summary->unsampled_entries;
	bool is_small = summary->size_bytes < 1000000;

	notes_inform(notes, "wrote %" PRIu64 " sample%s to %s (%.1f %s)", samples,
		     samples == 1 ? "" : "s", strcmp(path, "-") == 0 ? "standard output" : path,
		     summary->size_bytes / (is_small ? 1e3 : 1e6), is_small ? "kB" : "MB");
}

struct sonde_error *session_run(struct session *session)
{
	const struct recorder_options *recorder = &session->recorder;
	struct recorder_summary summary;

	TRY(recorder_run(session->source, recorder, &summary));
	if (!recorder->is_fleeting)
		warn_of_gaps(&summary, session->source->is_local, recorder->notes);
	if (recorder->sink.path)
		sum_up(&summary, recorder->sink.path, recorder->notes);
	return NULL;
}

void session_close(struct session *session)
{
	local_source_close(&session->local);
	remote_run_close(&session->remote);
	store_closep(&session->recorder.store);
}
