#include "views/sched/summary.h"

#include <math.h>

#include "views/sched/gaps.h"

struct last_switch {
	bool exists;
	struct sched_event event;
};

double sched_run_spread(const struct sched_thread_total *total)
{
	if (total->runs < 2 || !total->run_ns)
		return 0;
	return 100 * sqrt(total->squared_deviations / (total->runs - 1) / total->runs) /
	       total->mean_run_ns;
}

static void add_run(struct sched_thread_total *total, const struct sched_step *step)
{
	double from_old_mean = step->run_ns - total->mean_run_ns;
	char state = step->leaving.state;
	uint64_t *wait_ns = state == 'R'   ? &total->preempted_ns
			    : state == 'D' ? &total->uninterruptible_ns
					   : &total->sleep_ns;

	total->min_run_ns = total->runs++ ? MIN(total->min_run_ns, step->run_ns) : step->run_ns;
	total->max_run_ns = MAX(total->max_run_ns, step->run_ns);
	total->run_ns += step->run_ns;
	total->mean_run_ns = (double)total->run_ns / total->runs;
	/* Welford's update. */
	total->squared_deviations += from_old_mean * (step->run_ns - total->mean_run_ns);
	*wait_ns += sched_or_zero(step->leaving.wait_ns);
	total->delay_ns += sched_or_zero(step->leaving.delay_ns);
}

static uint64_t time_within(const struct sched_walk *walk, uint64_t start_ns, uint64_t end_ns)
{
	start_ns = MAX(start_ns, walk->start_ns);
	end_ns = MIN(end_ns, walk->end_ns);
	return end_ns - MIN(start_ns, end_ns);
}

static void add_end(struct sched_cpu_total *total, const struct sched_walk *walk, uint32_t task,
		    uint64_t start_ns, uint64_t end_ns)
{
	if (sched_is_idle(walk->history, task) &&
	    !sched_gap_between(&walk->history->cpus.items[total->cpu].gaps, start_ns, end_ns))
		total->idle_at_ends_ns += time_within(walk, start_ns, end_ns);
}

static void add_switch(struct sched_summary *summary, const struct sched_walk *walk,
		       const struct sched_step *step, bool is_first)
{
	const struct sched_history *history = walk->history;
	const struct sched_event *event = step->event;
	struct sched_cpu_total *cpu = &summary->cpus.items[event->cpu];
	struct sched_thread_total *thread =
		&summary->threads.items[history->tasks.items[event->current].thread];

	cpu->cpu = event->cpu;
	if (is_first)
		add_end(cpu, walk, event->current, 0, event->time_ns);
	if (!step->is_selected)
		return;
	summary->switches++;
	if (sched_is_idle(history, event->current)) {
		cpu->idle_ns += sched_or_zero(step->run_ns);
		return;
	}
	thread->switches++;
	if (step->run_ns != SCHED_UNKNOWN)
		add_run(thread, step);
}

static void finish_cpus(struct sched_summary *summary, const struct sched_walk *walk,
			const struct sample_filter *filter)
{
	bool chooses_threads = filter->pids.count || filter->tids.count || filter->comms.count;

	summary->cpus.count = 0;
	vec_for_each (entry, &summary->last_switches) {
		const struct sched_event *last = &entry->event;

		if (!entry->exists || chooses_threads ||
		    !sched_walk_accepts(walk, last->current, last->cpu))
			continue;

		struct sched_cpu_total total = summary->cpus.items[last->cpu];
		add_end(&total, walk, last->subject, last->time_ns, UINT64_MAX);
		vec_for_each (gap, &walk->history->cpus.items[last->cpu].gaps)
			total.missing_ns += time_within(walk, gap->start_ns, gap->end_ns);
		summary->cpus.items[summary->cpus.count++] = total;
	}
}

static int compare_threads(const void *a, const void *b, void *history)
{
	const struct sched_thread *x =
		sched_thread_of(history, ((const struct sched_thread_total *)a)->task);
	const struct sched_thread *y =
		sched_thread_of(history, ((const struct sched_thread_total *)b)->task);

	return COMPARE(x->tid, y->tid) ?: COMPARE(x, y);
}

static void finish_threads(struct sched_summary *summary, const struct sched_history *history)
{
	struct sched_thread_total *totals = summary->threads.items;
	size_t kept = 0;

	for (size_t i = 0; i < summary->threads.count; i++) {
		totals[i].task = history->threads.items[i].task;
		summary->run_ns += totals[i].run_ns;
		if (totals[i].switches)
			totals[kept++] = totals[i];
	}
	summary->threads.count = kept;
	if (kept)
		qsort_r(totals, kept, sizeof(*totals), compare_threads, (void *)history);
}

struct sonde_error *sched_summary_add(struct sched_summary *summary,
				      const struct sched_history *history,
				      const struct sample_filter *filter)
{
	struct sched_walk *walk = &summary->walk;

	TRY(sched_walk_start(walk, history, filter));
	TRY(vec_resize(&summary->threads, history->threads.count));
	TRY(vec_resize(&summary->cpus, history->cpus.count));
	TRY(vec_resize(&summary->last_switches, history->cpus.count));
	for (const struct sched_step *step; (step = sched_walk_next(walk));) {
		const struct sched_event *event = step->event;

		if (event->kind == SCHED_SWITCH) {
			struct last_switch *last = &summary->last_switches.items[event->cpu];

			add_switch(summary, walk, step, !last->exists);
			*last = (struct last_switch){ true, *event };
		} else if (event->kind == SCHED_MIGRATION && step->is_selected) {
			summary->threads.items[history->tasks.items[event->subject].thread]
				.migrations++;
		}
	}
	TRY(sched_walk_check(walk));
	if (sched_history_has_ended(history)) {
		finish_cpus(summary, walk, filter);
		finish_threads(summary, history);
		summary->elapsed_ns = time_within(walk, 0, UINT64_MAX);
	}
	return NULL;
}

struct sonde_error *sched_summarise(struct sched_history *history,
				    const struct sample_filter *filter,
				    struct sched_summary *summary)
{
	for (;;) {
		TRY(sched_summary_add(summary, history, filter));
		if (sched_history_has_ended(history))
			return NULL;
		TRY(sched_history_read_on(history));
	}
}

void sched_summary_free(struct sched_summary *summary)
{
	sched_walk_free(&summary->walk);
	vec_free(&summary->last_switches);
	vec_free(&summary->threads);
	vec_free(&summary->cpus);
}
