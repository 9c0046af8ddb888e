/* What each CPU runs after each switch, with a short name for each thread. */
#pragma once

#include "views/sched/walk.h"

#define MAP_NO_TASK UINT32_MAX

struct sched_map {
	struct sched_walk walk;
	/* By CPU: a task, or MAP_NO_TASK before its first switch and after a loss. */
	u32_vec running;
	/* By thread: its place in the order of first showing, plus one. */
	u32_vec ranks;
	uint32_t rank_count;
};

struct map_row {
	/* A switch or a loss. */
	const struct sched_event *event;
	/* The thread that comes on the CPU has got its short name just now. */
	bool is_new;
};

/* "A0" to "Z9" as in perf, which then go on from "A10". An idle CPU is ".", and "" is unknown. */
struct short_name {
	char text[16];
};

/* @map starts zeroed, and borrows from the others. */
MUST_CHECK struct sonde_error *sched_map_start(struct sched_map *map,
					       const struct sched_history *history,
					       const struct sample_filter *filter);
void sched_map_free(struct sched_map *map);

/* Yields the switches that the filter wants, by either of their threads. It ends as its walk does.
 */
bool sched_map_next(struct sched_map *map, struct map_row *row);

/* "-" if it is a thread that the filter refuses. */
struct short_name sched_map_name(const struct sched_map *map, uint32_t cpu);
