#include "record/session.h"

#include <inttypes.h>

#include "base/file.h"
#include "collect/heartbeat.h"
#include "event/open.h"
#include "replay/quality.h"

static struct sonde_error *prepare_recorder(struct session *session, const struct plan *plan,
					    const struct session_options *options)
{
	struct recorder_options *recorder = &session->recorder;

	if (options->target->is_one_of_several && equal_string(options->sink.path ?: "", "-"))
		return error_new(SONDE_ERROR_USAGE,
				 "several recordings cannot share standard output");
	*recorder = (struct recorder_options){ plan,
					       options->sink,
					       options->is_fleeting,
					       .notes = options->notes,
					       .progress = &session->progress,
					       .flight = options->flight,
					       .calls = options->calls,
					       .spares_store = options->spares_store,
					       .max_size_bytes = options->max_size_bytes };
	session->warns_of_gaps = !options->is_fleeting && !options->is_assessed_later;
	if (options->flight.archive) {
		/* Binaries are only borrowed, from a store that can have no files of its own. */
		recorder->spares_store = true;
		TRY(store_open("/dev/null", UINT64_MAX, &recorder->store));
	} else {
		notes_demote(options->notes, store_open(NULL, 0, &recorder->store));
	}
	return recorder_new_id(&recorder->recording_id);
}

/* One line then says what the run came to. */
static bool announces_file(const struct recorder_options *recorder)
{
	return recorder->sink.path && !flight_is_planned(&recorder->flight);
}

struct sonde_error *session_open(struct session *session, const struct session_options *options)
{
	const struct target *target = options->target;
	struct plan *plan = options->plan;
	bool diverts = options->divert_output ||
		       (options->sink.path && path_is_standard_output(options->sink.path));

	TRY(prepare_recorder(session, plan, options));
	session->recorder.awaits_user =
		!plan->command && !plan->duration_ns && !plan->is_background;
	if (flight_is_planned(&options->flight))
		TRY(vec_push(&plan->collectors, COLLECTOR_HEARTBEAT));
	if (!target->connection) {
		vec_for_each (event, &plan->events.events)
			event->explains_user_only = announces_file(&session->recorder);
		session->source = &session->local.source;
		return local_source_open(
			&session->local,
			&(struct local_options){ plan, &target->machine, options->notes, diverts,
						 options->collector, options->site_finder,
						 options->call_observer });
	}

	struct command_proxy_options proxy = target_proxy_options(target, options->notes);

	if (diverts)
		proxy.stdout_fd = STDERR_FILENO;
	session->measurement = (struct measurement){ MEASUREMENT_RECORD, *plan };
	session->source = &session->remote.records.source;
	return remote_run_prepare(&session->remote, target->connection, &session->measurement,
				  &proxy);
}

struct sonde_error *session_open_fetched(struct session *session, struct remote_run *run,
					 const struct session_options *options)
{
	session->source = &run->records.source;
	return prepare_recorder(session, &run->measurement->plan, options);
}

static void warn_of_gaps(const struct recorder_summary *summary, const struct plan *plan,
			 bool is_local, struct notes *notes)
{
	uint64_t lost = summary->losses.lost_samples;
	uint64_t samples = summary->samples + summary->unsampled_entries;
	uint64_t truncated = truncation_total(&summary->truncations);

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
	quality_warn_of_unread_stacks(notes, summary->unread_stacks, samples);
	if (truncated)
		notes_weigh(notes, truncation_matters(&summary->truncations, samples),
			    "%.1f%% of the stacks (%" PRIu64 ") are truncated\n%s",
			    100.0 * truncated / samples, truncated,
			    truncation_advise(&summary->truncations, !plan->flatten_stacks).text);
}

static struct user_only_reason explain_user_only(const struct plan *plan)
{
	vec_for_each (event, &plan->events.events)
		if (event->explains_user_only && event->forced_user_only)
			return event_explain_user_only();
	return (struct user_only_reason){ "" };
}

struct sonde_error *session_run(struct session *session)
{
	const struct recorder_options *recorder = &session->recorder;
	struct recorder_summary summary;

	TRY(recorder_run(session->source, recorder, &summary));
	/* A view of calls starts its stacks at their function, so it lacks nothing beyond. */
	if (recorder->calls && !recorder->sink.path)
		summary.truncations = (struct truncation_counts){ 0 };
	if (session->warns_of_gaps)
		warn_of_gaps(&summary, recorder->plan, session->source->is_local, recorder->notes);
	if (announces_file(recorder))
		sink_announce(recorder->sink.path, "", summary.samples + summary.unsampled_entries,
			      summary.size_bytes, explain_user_only(recorder->plan).text,
			      recorder->notes);
	return NULL;
}

void session_close(struct session *session)
{
	local_source_close(&session->local);
	remote_run_close(&session->remote);
	store_closep(&session->recorder.store);
}
