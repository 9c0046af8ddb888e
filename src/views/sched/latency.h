/* Ranks tasks by how long they had to wait for a CPU, after a wakeup or a preemption. */
#pragma once

#include "views/sched/walk.h"

enum latency_figure {
	LATENCY_RUN,
	/* How many delays are known. The figures that follow are of those. */
	LATENCY_COUNT,
	LATENCY_TOTAL,
	LATENCY_MEAN,
	LATENCY_P50,
	LATENCY_P95,
	LATENCY_P99,
	LATENCY_MAX,
	LATENCY_FIGURES
};

struct latency_row {
	/* That of the thread with the longest delay, under its latest name. */
	uint32_t task;
	uint32_t thread_count;
	/* In nanoseconds, but for the count. A percentile is the value of the nearest rank. */
	uint64_t figures[LATENCY_FIGURES];
	/* When the longest delay ended, and on which CPU. */
	uint64_t worst_end_ns;
	uint32_t worst_cpu;
};

struct latency_options {
	/* Otherwise threads with one name share a row. */
	bool by_thread;
	/* Of enum latency_figure. Larger comes first, and ties go by the mean and the longest. */
	int_vec sort_keys;
};

/* Only tasks with a known delay have a row. */
typedef VEC(struct latency_row) latency_row_vec;

MUST_CHECK struct sonde_error *sched_rank_latency(const struct sched_history *history,
						  const struct sample_filter *filter,
						  const struct latency_options *options,
						  latency_row_vec *rows);
