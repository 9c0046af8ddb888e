#include "views/sched/latency.h"

#include "base/compare.h"
#include "base/index.h"

struct group {
	struct latency_row row;
	u64_vec delays_ns;
};

struct ranking {
	const struct sched_history *history;
	const struct latency_options *options;
	VEC(struct group) groups;
	struct index_map group_by_key;
	/* For each thread, 1 more than its group's index, or 0 if it has not joined one. */
	u32_vec memberships;
};

static void ranking_free(struct ranking *ranking)
{
	vec_for_each (group, &ranking->groups)
		vec_free(&group->delays_ns);
	vec_free(&ranking->groups);
	index_map_free(&ranking->group_by_key);
	vec_free(&ranking->memberships);
}

static struct sonde_error *find_group(struct ranking *ranking, uint32_t task, struct group **group)
{
	const struct sched_history *history = ranking->history;
	uint32_t thread = history->tasks.items[task].thread;
	uint32_t *membership = &ranking->memberships.items[thread];

	if (!*membership) {
		const char *comm = history->tasks.items[history->threads.items[thread].task].comm;
		uint32_t index;

		TRY_INDEX(index_map, &ranking->group_by_key,
			  ranking->options->by_thread ? thread : (uintptr_t)comm, &ranking->groups,
			  &index, (struct group){ 0 });
		ranking->groups.items[index].row.thread_count++;
		*membership = index + 1;
	}
	*group = &ranking->groups.items[*membership - 1];
	return NULL;
}

static struct sonde_error *add_delay(struct ranking *ranking, const struct sched_event *event,
				     uint64_t delay_ns)
{
	struct group *group;

	TRY(find_group(ranking, event->subject, &group));

	struct latency_row *row = &group->row;
	if (!row->figures[LATENCY_COUNT]++ || delay_ns > row->figures[LATENCY_MAX]) {
		row->figures[LATENCY_MAX] = delay_ns;
		row->task = sched_thread_of(ranking->history, event->subject)->task;
		row->worst_end_ns = event->time_ns;
		row->worst_cpu = event->cpu;
	}
	row->figures[LATENCY_TOTAL] += delay_ns;
	return vec_push(&group->delays_ns, delay_ns);
}

static struct sonde_error *add_switch(struct ranking *ranking, const struct sched_walk *walk,
				      const struct sched_step *step)
{
	const struct sched_event *event = step->event;
	struct group *group;

	if (step->is_selected && !sched_is_idle(ranking->history, event->current)) {
		TRY(find_group(ranking, event->current, &group));
		group->row.figures[LATENCY_RUN] += sched_or_zero(step->run_ns);
	}
	if (step->arriving.runnable_ns == SCHED_UNKNOWN ||
	    sched_is_idle(ranking->history, event->subject) || event->time_ns < walk->start_ns ||
	    event->time_ns > walk->end_ns || !sched_walk_accepts(walk, event->subject, event->cpu))
		return NULL;
	return add_delay(ranking, event, step->arriving.runnable_ns);
}

static uint64_t percentile(const u64_vec *sorted, uint64_t percent)
{
	return sorted->items[(sorted->count * percent - 1) / 100];
}

static void describe_delays(struct group *group)
{
	uint64_t *figures = group->row.figures;

	vec_sort(&group->delays_ns, compare_u64);
	figures[LATENCY_MEAN] = figures[LATENCY_TOTAL] / figures[LATENCY_COUNT];
	figures[LATENCY_P50] = percentile(&group->delays_ns, 50);
	figures[LATENCY_P95] = percentile(&group->delays_ns, 95);
	figures[LATENCY_P99] = percentile(&group->delays_ns, 99);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct latency_options *options = context;
	const struct latency_row *x = a, *y = b;

	vec_for_each (key, &options->sort_keys)
		if (x->figures[*key] != y->figures[*key])
			return COMPARE(y->figures[*key], x->figures[*key]);
	return COMPARE(y->figures[LATENCY_MEAN], x->figures[LATENCY_MEAN]) ?:
	       COMPARE(y->figures[LATENCY_MAX], x->figures[LATENCY_MAX]) ?:
	       COMPARE(x->task, y->task);
}

struct sonde_error *sched_rank_latency(const struct sched_history *history,
				       const struct sample_filter *filter,
				       const struct latency_options *options, latency_row_vec *rows)
{
	CLEANUP(ranking_free) struct ranking ranking = { history, options };
	CLEANUP(sched_walk_free) struct sched_walk walk = { 0 };

	TRY(vec_resize(&ranking.memberships, history->threads.count));
	TRY(sched_walk_start(&walk, history, filter));
	for (const struct sched_step *step; (step = sched_walk_next(&walk));)
		if (step->event->kind == SCHED_SWITCH)
			TRY(add_switch(&ranking, &walk, step));
	TRY(sched_walk_check(&walk));
	vec_for_each (group, &ranking.groups) {
		if (!group->delays_ns.count)
			continue;
		describe_delays(group);
		TRY(vec_push(rows, group->row));
	}
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows,
			(void *)options);
	return NULL;
}
