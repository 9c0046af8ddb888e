/*
 * A replay that is only ever asked about the present. A replay forgets nothing, so now and then
 * this one is built afresh from what is still alive.
 */
#pragma once

#include "record/jit_names.h"
#include "record/live_state.h"
#include "replay/replay.h"

/* A zeroed one can be closed. */
struct live_replay {
	const struct meta *meta;
	struct binary_set *binaries;
	struct replay *replay;
	struct live_state *state;
	/* How many records @replay has taken that changed it. */
	uint64_t position;
	/* What the replays before it had counted. */
	struct losses earlier_losses;
};

/* As replay_new(). */
MUST_CHECK struct sonde_error *live_replay_open(struct live_replay *live, const struct meta *meta,
						struct binary_set *binaries);
void live_replay_close(struct live_replay *live);

/* Takes every record, in time order. */
MUST_CHECK struct sonde_error *live_replay_apply(struct live_replay *live,
						 const struct record *record, uint64_t time_ns);

/* Whether most of what it holds is of the past. */
bool live_replay_is_stale(const struct live_replay *live);

/*
 * Ends the life of all tasks and mappings that it has yielded, and of the binaries for the JIT code
 * of processes that have gone. Adds the processes to @news.
 */
MUST_CHECK struct sonde_error *live_replay_rebuild(struct live_replay *live,
						   struct process_news *news);

static inline struct task live_replay_task(const struct live_replay *live, int32_t pid, int32_t tid)
{
	return replay_task(live->replay, pid, tid, MOMENT_LATEST);
}

struct losses live_replay_losses(const struct live_replay *live);
