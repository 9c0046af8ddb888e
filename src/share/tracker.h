/* Totals for a scope, read through a leader, that go on when the leader or a cgroup is replaced. */
#pragma once

#include "share/target.h"

struct tracker_options {
	/* As for share_client_connect(). Like @machine, it must outlive the tracker. */
	const char *name;
	const struct machine *machine;
	/* A place for each attached thread, and not one for all of them. */
	bool per_thread;
};

/* A zeroed one, with its options filled in, is ready. */
struct tracker {
	struct tracker_options options;
	struct share_target_context context;

	/* The rest belongs to one run. There is a place and a thread name for each target. */
	VEC(struct share_target) targets;
	VEC(struct place) places;
	string_vec thread_names;
	struct arena strings;
	struct count_layout layout;
	VEC(struct sonde_reading) totals;
	/* Nothing is being counted, until a leader appears. */
	bool is_blind;
};

void tracker_free(struct tracker *tracker);

/*
 * Fails unless a leader can serve @request. With @takes_all_events, its events are replaced by all
 * that the leader has.
 */
MUST_CHECK struct sonde_error *tracker_connect(struct tracker *tracker,
					       const struct count_request *request,
					       bool takes_all_events);

/*
 * Starts a run, and connects if need be. With no leader it uses the kernel's own counters, and
 * warns. @held_pid is the request's command, if it has one.
 */
MUST_CHECK struct sonde_error *tracker_start(struct tracker *tracker,
					     const struct count_request *request, pid_t held_pid);
void tracker_stop(struct tracker *tracker);

/*
 * Has the leader credit what is running, and notices what has been replaced. If the leader has
 * ended, the kernel's own counters take over where this user may open them, and otherwise the next
 * leader does. The longer between two calls, the more can be lost in that.
 */
MUST_CHECK struct sonde_error *tracker_keep_up(struct tracker *tracker);

/* The same, and brings the totals up to date. */
MUST_CHECK struct sonde_error *tracker_read(struct tracker *tracker);
