/*
 * One recording, from a plan to a sink, on this machine or on a device.
 *
 *	session_open()		any refusal of this machine's comes here, before the command runs
 *	session_run()
 */
#pragma once

#include "collect/local_source.h"
#include "record/recorder.h"
#include "remote/run.h"
#include "remote/target.h"

/* What these point to must outlive the session. */
struct session_options {
	struct plan *plan;
	const struct target *target;
	struct sink_options sink;
	struct notes *notes;

	/* The rest is optional. */
	/*
	 * Send the command's standard output to standard error, even if the sink does not have it.
	 */
	bool divert_output;
	/* As in struct recorder_options. */
	bool is_fleeting;
	/* The caller reads the recording at once, and its view says what that lacks. */
	bool is_assessed_later;
	/* As in struct local_options, and only for this machine. */
	struct collector *collector;
	struct site_finder *site_finder;
	struct call_sink *call_observer;
	/* As in struct recorder_options. */
	struct call_sink *calls;
	/* For several files. Call dump_signal_survive() as early as you can. */
	struct flight_plan flight;
	/* Nothing is put in the store. */
	bool spares_store;
	uint64_t max_size_bytes;
};

/* A zeroed one can be closed. It must not move. */
struct session {
	/* Its meta is complete once it has been started. */
	struct record_source *source;
	struct recorder_options recorder;
	struct recorder_progress progress;
	bool warns_of_gaps;

	struct local_source local;
	struct measurement measurement;
	struct remote_run remote;
};

/* Call it before any thread is started. */
MUST_CHECK struct sonde_error *session_open(struct session *session,
					    const struct session_options *options);

/* For a run that was detached. Of @options, the plan is not used. */
MUST_CHECK struct sonde_error *session_open_fetched(struct session *session, struct remote_run *run,
						    const struct session_options *options);

/* Records to the end, and says how it went. The source then has the command's exit status. */
MUST_CHECK struct sonde_error *session_run(struct session *session);

void session_close(struct session *session);
