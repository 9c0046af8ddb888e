/* A history's totals for each thread and CPU. Unknown times add nothing. */
#pragma once

#include "views/sched/walk.h"

struct sched_thread_total {
	uint32_t task;
	uint64_t switches;
	uint64_t migrations;
	/* Over the runs whose length is known. */
	uint64_t runs;
	uint64_t run_ns;
	uint64_t min_run_ns;
	uint64_t max_run_ns;
	double mean_run_ns, squared_deviations;
	/* The waits before those runs, by the state that the thread had left in. */
	uint64_t sleep_ns;
	uint64_t uninterruptible_ns;
	uint64_t preempted_ns;
	uint64_t delay_ns;
};

struct sched_cpu_total {
	uint32_t cpu;
	/* Between two switches, and before the first and after the last. */
	uint64_t idle_ns;
	uint64_t idle_at_ends_ns;
	/* How much of the time lies in its gaps. */
	uint64_t missing_ns;
};

/* The totals are ready once the history has ended. A zeroed one is empty. */
struct sched_summary {
	/* Those that left a CPU, by tid, and without the idle ones. */
	VEC(struct sched_thread_total) threads;
	/* Those that switched. None if the filter chooses threads. */
	VEC(struct sched_cpu_total) cpus;
	uint64_t switches;
	uint64_t run_ns;
	uint64_t elapsed_ns;

	struct sched_walk walk;
	VEC(struct last_switch) last_switches;
};

/* Once for each part of @history. */
MUST_CHECK struct sonde_error *sched_summary_add(struct sched_summary *summary,
						 const struct sched_history *history,
						 const struct sample_filter *filter);

/* Adds the part at hand, and reads and adds all others. */
MUST_CHECK struct sonde_error *sched_summarise(struct sched_history *history,
					       const struct sample_filter *filter,
					       struct sched_summary *summary);
void sched_summary_free(struct sched_summary *summary);

static inline uint64_t sched_mean_run_ns(const struct sched_thread_total *total)
{
	return total->runs ? total->run_ns / total->runs : 0;
}

/* The standard error of the mean run, in percent of it. */
double sched_run_spread(const struct sched_thread_total *total);
