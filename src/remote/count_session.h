/* Opens the source of readings that suits a target: a device's, a leader's, or the kernel's. */
#pragma once

#include "remote/run.h"
#include "remote/target.h"
#include "share/tracker.h"

/* A zeroed one can be closed. It must not move. */
struct count_session {
	struct count_source *source;

	struct measurement measurement;
	struct remote_run run;
};

struct count_sharing {
	struct tracker_options tracker;
	/* No events were named, so those of the leader will do. */
	bool takes_all_events;
};

/*
 * @options, with their events and notes, must outlive the session. With @sharing, which may be
 * null, a leader is tried first, and one that cannot serve costs a warning.
 */
MUST_CHECK struct sonde_error *count_session_open(struct count_session *session,
						  const struct target *target,
						  const struct measure_options *options,
						  const struct count_sharing *sharing);
void count_session_close(struct count_session *session);
