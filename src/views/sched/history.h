/*
 * All that the scheduler did in a recording, and where events are missing. The kernel reports a
 * loss only afterwards, and that puts earlier waits on every CPU in doubt. So views see only the
 * events that are settled: those about which nothing that follows can say more. A view can have
 * them all at the end, or part by part as they settle. Memory follows the threads, and not the
 * events.
 */
#pragma once

#include "base/buffer.h"
#include "views/profile/profile.h"
#include "views/sched/events.h"
#include "views/sched/tracepoints.h"

/*
 * From its start to its exit: a tid that is used again is another thread. Each CPU has an idle one.
 */
struct sched_thread {
	int32_t tid;
	/* NO_PID where the recording does not say. */
	int32_t pid;
	int32_t parent_pid;
	/* Under its latest name. */
	uint32_t task;
	/* The number of that name, as in a digest. */
	uint32_t name;
	/* When it left a CPU for good, or UINT64_MAX. */
	uint64_t ended_ns;
	bool has_run;
};

/* A thread under one of its names. */
struct sched_task {
	uint32_t thread;
	bool is_idle;
	/* Equal names have equal addresses. */
	const char *comm;
};

/* Events are missing between these two moments. */
struct sched_gap {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* In time order, and apart from each other. */
typedef VEC(struct sched_gap) sched_gap_vec;

struct sched_cpu {
	sched_gap_vec gaps;
	/* Once the history has ended. */
	uint64_t switches;
};

/* Function names, from the leaf outwards, without the scheduler's own. */
struct sched_stack {
	const char *const *functions;
	size_t count;
};

struct sched_history {
	struct sched_events events;
	/* The events before this index are settled, and refer only to the first so many tasks. */
	uint64_t settled_events;
	size_t settled_tasks;
	VEC(struct sched_thread) threads;
	VEC(struct sched_task) tasks;
	VEC(struct sched_stack) stacks;
	/* By number, including those with no events. */
	VEC(struct sched_cpu) cpus;
	/* Those of all CPUs together. */
	sched_gap_vec gaps;
	bool has_stacks;

	/* Once it has ended. */
	struct quality quality;
	struct intern_table names;
	/* Null from then on. */
	struct history_reader *reader;
};

struct sched_history_options {
	bool with_stacks;
	/* Read only until the first events are settled. */
	bool in_parts;
};

/* Reads a freshly opened recording, which must outlive @history. That starts zeroed. */
MUST_CHECK struct sonde_error *sched_history_read(struct recording *recording,
						  struct sched_history_options options,
						  struct sched_history *history);

static inline bool sched_history_has_ended(const struct sched_history *history)
{
	return !history->reader;
}

/*
 * Forgets the events that are settled, and reads on until more are or the history ends. Where the
 * parts are cut depends on the records alone.
 */
MUST_CHECK struct sonde_error *sched_history_read_on(struct sched_history *history);
void sched_history_free(struct sched_history *history);

static inline const struct sched_thread *sched_thread_of(const struct sched_history *history,
							 uint32_t task)
{
	return &history->threads.items[history->tasks.items[task].thread];
}

static inline bool sched_is_idle(const struct sched_history *history, uint32_t task)
{
	return history->tasks.items[task].is_idle;
}

/* Appends "COMM[TID]", or "COMM[TID/PID]" if the two differ. */
void sched_append_task(const struct sched_history *history, uint32_t task, struct buffer *text);
