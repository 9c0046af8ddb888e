/*
 * One thing that a tracker counts: a CPU, a cgroup, or a set of threads. Its totals
 * outlast the watch, or the kernel's counters, that they come from.
 */
#pragma once

#include "count/counter_set.h"
#include "count/source.h"
#include "share/watch.h"

/* What the targets of a run have in common. */
struct share_target_context {
	const struct count_request *request;
	const struct machine *machine;
	/* Null while there is no leader. */
	struct share_client *client;
	/* For each of the request's events, its place on the board. */
	u32_vec columns;
	/* The run, and its command if it has one, has not been started yet. */
	bool is_held;
};

/* A zeroed one, with its place and scope filled in, is ready. */
struct share_target {
	struct place place;
	/* Names this target alone. */
	struct scope scope;
	/* The scope's first process is the command. */
	bool is_command;
	/* For a cgroup. The path is borrowed. */
	const char *cgroup_path;
	uint64_t cgroup_id;

	/* At most one of these is set. */
	struct share_watch *watch;
	struct counter_set *own;
	/* What that has said last, for each of the request's events. */
	VEC(struct sonde_reading) last;
};

void share_target_free(struct share_target *target);

/* Starts counting: through the context's leader, or if there is none with the kernel's counters. */
MUST_CHECK struct sonde_error *share_target_open(struct share_target *target,
						 const struct share_target_context *context);
void share_target_close(struct share_target *target);

/* The same, in the middle of a run: what has exited or been removed is passed over. */
MUST_CHECK struct sonde_error *share_target_reopen(struct share_target *target,
						   const struct share_target_context *context);

/*
 * Adds what has been counted since the last call to @totals, one for each of the request's events.
 */
MUST_CHECK struct sonde_error *share_target_collect(struct share_target *target,
						    const struct share_target_context *context,
						    struct sonde_reading *totals);

/* Whether its cgroup has been removed and made again since it was opened. */
bool share_target_is_replaced(const struct share_target *target);
