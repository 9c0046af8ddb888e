/*
 * Goes through a history and works out the times around each switch:
 *
 *	leaves       is woken       arrives       leaves
 *	  |------------ wait ----------|---- run ----|
 *	                |---- delay ---|
 */
#pragma once

#include "views/sched/history.h"

/* For a time that began before the recording did, or that reaches into a gap. */
#define SCHED_UNKNOWN UINT64_MAX

/* How a thread came to be on a CPU. */
struct sched_arrival {
	uint64_t wait_ns;
	/* Since its wakeup, and so 0 after a preemption. */
	uint64_t delay_ns;
	/* How long it could have run: the delay, or all of the wait after a preemption. */
	uint64_t runnable_ns;
	/* What it had left in, if the wait is known. */
	char state;
};

struct sched_step {
	const struct sched_event *event;
	/* The filter lets it through. A switch goes by the thread that leaves. */
	bool is_selected;

	/* The rest is for switches. These two are cut to the filter's time. */
	uint64_t time_ns;
	uint64_t run_ns;
	/* Of the thread that leaves, and of the one that takes its place. */
	struct sched_arrival leaving;
	struct sched_arrival arriving;
};

enum {
	SCHED_STEPS_AT_ONCE = 128
};

struct sched_walk {
	const struct sched_history *history;
	/* The filter's time, within that of the history. */
	uint64_t start_ns;
	uint64_t end_ns;

	/* The rest is private. */
	struct sample_filter filter;
	bool accepts_all;
	/* Those from @next_step on are still to be yielded. @reader stands behind them. */
	struct sched_step steps[SCHED_STEPS_AT_ONCE];
	size_t next_step, step_count;
	struct spool_reader reader;
	VEC(struct sched_thread_state) threads;
	VEC(struct sched_cpu_state) cpus;
};

/*
 * @walk starts zeroed, and borrows from the others. The filter's dsos and symbols are ignored. Call
 * this again for each further part of the history, and the walk goes on where it was.
 */
MUST_CHECK struct sonde_error *sched_walk_start(struct sched_walk *walk,
						const struct sched_history *history,
						const struct sample_filter *filter);
void sched_walk_free(struct sched_walk *walk);

/* For sched_walk_next(). */
bool sched_walk_take_steps(struct sched_walk *walk);

/*
 * Yields a step for each settled event, selected or not, which is valid until the next call. It
 * yields null at the end, or after a failure.
 */
static inline const struct sched_step *sched_walk_next(struct sched_walk *walk)
{
	if (unlikely(walk->next_step == walk->step_count) && !sched_walk_take_steps(walk))
		return NULL;
	return &walk->steps[walk->next_step++];
}

/* Yields that failure. */
MUST_CHECK static inline struct sonde_error *sched_walk_check(struct sched_walk *walk)
{
	return TAKE(walk->reader.error);
}

/* Asks the filter about all but the time. */
bool sched_walk_accepts(const struct sched_walk *walk, uint32_t task, uint32_t cpu);

static inline uint64_t sched_or_zero(uint64_t time_ns)
{
	return time_ns == SCHED_UNKNOWN ? 0 : time_ns;
}
