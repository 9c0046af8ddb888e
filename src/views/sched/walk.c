#include "views/sched/walk.h"

#include "views/sched/gaps.h"

struct sched_thread_state {
	uint64_t left_ns;
	uint64_t woken_ns;
	/* What it last left in. 0 while it is on a CPU, and before it is seen to leave one. */
	char state;
	bool is_woken;
};

struct sched_cpu_state {
	/* The thread that the latest switch put on it, and when. */
	bool has_switched;
	uint32_t running;
	uint64_t switched_ns;
	struct sched_arrival arrival;
};

static const struct sched_arrival unknown_arrival = { SCHED_UNKNOWN, SCHED_UNKNOWN, SCHED_UNKNOWN };

static uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

struct sonde_error *sched_walk_start(struct sched_walk *walk, const struct sched_history *history,
				     const struct sample_filter *filter)
{
	uint64_t first_ns = history->events.first_ns, last_ns = history->events.last_ns;
	uint64_t origin_ns = filter->relative_time ? first_ns : 0;

	walk->history = history;
	walk->start_ns = MAX(first_ns, add_saturating(origin_ns, filter->start_ns));
	walk->end_ns = MIN(last_ns, add_saturating(origin_ns, filter->end_ns ?: UINT64_MAX));
	walk->filter = *filter;
	walk->filter.start_ns = walk->filter.end_ns = 0;
	walk->accepts_all = !(filter->pids.count || filter->tids.count || filter->cpus.count ||
			      filter->comms.count);
	walk->reader.index = history->events.start;
	walk->reader.count = 0;
	TRY(vec_resize(&walk->threads, history->threads.count));
	return vec_resize(&walk->cpus, history->cpus.count);
}

void sched_walk_free(struct sched_walk *walk)
{
	spool_reader_free(&walk->reader);
	vec_free(&walk->threads);
	vec_free(&walk->cpus);
}

bool sched_walk_accepts(const struct sched_walk *walk, uint32_t task, uint32_t cpu)
{
	if (likely(walk->accepts_all))
		return true;

	const struct sched_thread *thread = sched_thread_of(walk->history, task);
	struct origin origin = { .cpu = cpu, .pid = thread->pid, .tid = thread->tid };

	return filter_accepts_origin(&walk->filter, &origin, 0) &&
	       filter_accepts_name(&walk->filter.comms, walk->history->tasks.items[task].comm);
}

static struct sched_thread_state *state_of(struct sched_walk *walk, uint32_t task)
{
	return &walk->threads.items[walk->history->tasks.items[task].thread];
}

static uint64_t time_between(const sched_gap_vec *gaps, uint64_t start_ns, uint64_t end_ns)
{
	return sched_gap_between(gaps, start_ns, end_ns) ? SCHED_UNKNOWN : end_ns - start_ns;
}

/* A thread may have run unseen in any CPU's gap. Only an idle one stays where it is. */
static struct sched_arrival arrive(struct sched_walk *walk, const struct sched_event *event)
{
	const struct sched_history *history = walk->history;
	struct sched_thread_state *thread = state_of(walk, event->subject);
	bool is_idle = sched_is_idle(history, event->subject);
	const sched_gap_vec *gaps =
		is_idle ? &history->cpus.items[event->cpu].gaps : &history->gaps;
	struct sched_arrival arrival = unknown_arrival;

	if (thread->state)
		arrival.wait_ns = time_between(gaps, thread->left_ns, event->time_ns);
	if (thread->is_woken)
		arrival.delay_ns = time_between(gaps, thread->woken_ns, event->time_ns);
	if (arrival.wait_ns != SCHED_UNKNOWN)
		arrival.state = thread->state;
	if (is_idle || (arrival.state == 'R' && !thread->is_woken))
		arrival.delay_ns = 0;
	arrival.runnable_ns = arrival.state == 'R' ? arrival.wait_ns : arrival.delay_ns;
	*thread = (struct sched_thread_state){ 0 };
	return arrival;
}

static void wake(struct sched_walk *walk, const struct sched_event *event)
{
	struct sched_thread_state *thread = state_of(walk, event->subject);

	if (thread->is_woken &&
	    !sched_gap_between(&walk->history->gaps, thread->woken_ns, event->time_ns))
		return;
	thread->is_woken = true;
	thread->woken_ns = event->time_ns;
}

static void switch_threads(struct sched_walk *walk, struct sched_step *step)
{
	const struct sched_history *history = walk->history;
	const struct sched_event *event = step->event;
	struct sched_cpu_state *cpu = &walk->cpus.items[event->cpu];

	step->run_ns = SCHED_UNKNOWN;
	if (cpu->has_switched && cpu->running == history->tasks.items[event->current].thread)
		step->run_ns = time_between(&history->cpus.items[event->cpu].gaps, cpu->switched_ns,
					    event->time_ns);
	step->leaving = step->run_ns == SCHED_UNKNOWN ? unknown_arrival : cpu->arrival;
	*state_of(walk, event->current) =
		(struct sched_thread_state){ .left_ns = event->time_ns, .state = event->state };
	struct sched_arrival arrival = arrive(walk, event);
	step->arriving = arrival;
	cpu->arrival = arrival;
	cpu->has_switched = true;
	cpu->running = history->tasks.items[event->subject].thread;
	cpu->switched_ns = event->time_ns;
}

static void select_switch(const struct sched_walk *walk, struct sched_step *step)
{
	const struct sched_event *event = step->event;
	uint64_t start_ns = MAX(event->time_ns - sched_or_zero(step->run_ns), walk->start_ns);

	step->time_ns = MIN(event->time_ns, walk->end_ns);
	step->is_selected =
		start_ns <= step->time_ns && sched_walk_accepts(walk, event->current, event->cpu);
	if (step->is_selected && step->run_ns != SCHED_UNKNOWN)
		step->run_ns = step->time_ns - start_ns;
}

/* A loss concerns every thread and CPU, and the other events have two parties. */
static bool selects_other(const struct sched_walk *walk, const struct sched_event *event)
{
	return event->time_ns >= walk->start_ns && event->time_ns <= walk->end_ns &&
	       (event->kind == SCHED_LOSS || sched_walk_accepts(walk, event->current, event->cpu) ||
		sched_walk_accepts(walk, event->subject, event->cpu));
}

static void take_step(struct sched_walk *walk, const struct sched_event *event,
		      struct sched_step *step)
{
	step->event = event;
	if (event->kind == SCHED_SWITCH) {
		switch_threads(walk, step);
		select_switch(walk, step);
		return;
	}
	if (event->kind == SCHED_WAKEUP || event->kind == SCHED_START)
		wake(walk, event);
	step->is_selected = selects_other(walk, event);
}

FLATTEN bool sched_walk_take_steps(struct sched_walk *walk)
{
	const struct sched_history *history = walk->history;
	uint64_t index = walk->reader.index;
	size_t count = MIN(history->settled_events - index,
			   MIN(spool_block_rest(index), SCHED_STEPS_AT_ONCE));
	const struct sched_event *events =
		count ? sched_events_peek(&history->events, &walk->reader) : NULL;

	if (!events)
		return false;
	for (size_t i = 0; i < count; i++)
		take_step(walk, &events[i], &walk->steps[i]);
	walk->reader.index += count;
	walk->next_step = 0;
	walk->step_count = count;
	return true;
}
