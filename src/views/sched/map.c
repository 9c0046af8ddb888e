#include "views/sched/map.h"

#include "views/sched/gaps.h"

enum {
	LETTER_COUNT = 26
};

struct sonde_error *sched_map_start(struct sched_map *map, const struct sched_history *history,
				    const struct sample_filter *filter)
{
	TRY(sched_walk_start(&map->walk, history, filter));
	TRY(vec_resize(&map->running, history->cpus.count));
	vec_for_each (task, &map->running)
		*task = MAP_NO_TASK;
	return vec_resize(&map->ranks, history->threads.count);
}

void sched_map_free(struct sched_map *map)
{
	sched_walk_free(&map->walk);
	vec_free(&map->running);
	vec_free(&map->ranks);
}

static uint32_t *rank_of(const struct sched_map *map, uint32_t task)
{
	return &map->ranks.items[map->walk.history->tasks.items[task].thread];
}

/* What runs on a CPU is not known while its events are missing. */
static void forget_gaps(struct sched_map *map, const struct sched_event *event)
{
	const struct sched_history *history = map->walk.history;

	for (size_t cpu = 0; history->gaps.count && cpu < history->cpus.count; cpu++)
		if (sched_gap_between(&history->cpus.items[cpu].gaps, event->time_ns,
				      event->time_ns))
			map->running.items[cpu] = MAP_NO_TASK;
}

bool sched_map_next(struct sched_map *map, struct map_row *row)
{
	const struct sched_walk *walk = &map->walk;

	for (const struct sched_step *step; (step = sched_walk_next(&map->walk));) {
		const struct sched_event *event = step->event;

		*row = (struct map_row){ event };
		if (event->kind == SCHED_LOSS && step->is_selected)
			return true;
		if (event->kind != SCHED_SWITCH)
			continue;
		forget_gaps(map, event);
		map->running.items[event->cpu] = event->subject;

		bool is_wanted = sched_walk_accepts(walk, event->subject, event->cpu);

		if (event->time_ns < walk->start_ns || event->time_ns > walk->end_ns ||
		    !(is_wanted || sched_walk_accepts(walk, event->current, event->cpu)))
			continue;
		row->is_new = is_wanted && !*rank_of(map, event->subject) &&
			      !sched_is_idle(walk->history, event->subject);
		if (row->is_new)
			*rank_of(map, event->subject) = ++map->rank_count;
		return true;
	}
	return false;
}

struct short_name sched_map_name(const struct sched_map *map, uint32_t cpu)
{
	uint32_t task = map->running.items[cpu];
	struct short_name name = { "" };

	if (task == MAP_NO_TASK)
		return name;
	if (sched_is_idle(map->walk.history, task))
		return (struct short_name){ "." };

	uint32_t rank = *rank_of(map, task);

	if (!rank)
		return (struct short_name){ "-" };
	snprintf(name.text, sizeof(name.text), "%c%u", 'A' + (rank - 1) % LETTER_COUNT,
		 (rank - 1) / LETTER_COUNT);
	return name;
}
