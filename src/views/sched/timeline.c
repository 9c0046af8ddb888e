#include "views/sched/timeline.h"

#include "views/sched/gaps.h"
#include "views/sched/walk.h"

enum off_cpu_label {
	LABEL_RUNNABLE,
	LABEL_PREEMPTED,
	LABEL_SLEEPING,
	LABEL_UNINTERRUPTIBLE,
	LABEL_STOPPED,
	OFF_CPU_LABELS
};

struct thread_track {
	/* Null for an idle thread. */
	struct track *track;
	/* Where its spans have got to. */
	uint64_t drawn_ns;
	/* The arrow that will end where it next runs, or 0. */
	uint64_t flow_id;
	bool is_running;
};

struct cpu_track {
	struct track *track;
	uint32_t running_label;
	bool has_switched;
	struct sched_event last_switch;
};

struct painter {
	const struct sched_history *history;
	struct timeline *timeline;
	VEC(struct thread_track) threads;
	VEC(struct cpu_track) cpus;
	u32_vec task_labels;
	uint32_t off_cpu_labels[OFF_CPU_LABELS];
	uint64_t flow_count;
	struct buffer name;
};

static void painter_free(struct painter *painter)
{
	vec_free(&painter->threads);
	vec_free(&painter->cpus);
	vec_free(&painter->task_labels);
	buffer_free(&painter->name);
}

/* Adds a label with the name that has been built up. */
static struct sonde_error *take_label(struct painter *painter, uint32_t *label)
{
	TRY(buffer_check(&painter->name));
	TRY(timeline_label_named(painter->timeline, buffer_string(&painter->name), label));
	buffer_clear(&painter->name);
	return NULL;
}

static struct sonde_error *add_labels(struct painter *painter)
{
	static const char *const names[] = { "runnable", "preempted", "sleeping", "uninterruptible",
					     "stopped" };
	const struct sched_history *history = painter->history;

	for (size_t i = 0; i < OFF_CPU_LABELS; i++)
		TRY(timeline_label_named(painter->timeline, names[i], &painter->off_cpu_labels[i]));
	TRY(vec_resize(&painter->task_labels, history->tasks.count));
	for (uint32_t task = 0; task < history->tasks.count; task++) {
		sched_append_task(history, task, &painter->name);
		TRY(take_label(painter, &painter->task_labels.items[task]));
	}
	return NULL;
}

static struct sonde_error *find_cpu(struct painter *painter, uint32_t number,
				    struct cpu_track **cpu)
{
	char name[sizeof("CPU 4294967295")];

	*cpu = &painter->cpus.items[number];
	if ((*cpu)->track)
		return NULL;
	snprintf(name, sizeof(name), "CPU %u", number);
	TRY(timeline_add_track(painter->timeline, TRACK_OTHER, 0, 0, name, &(*cpu)->track));
	buffer_printf(&painter->name, "running on %s", name);
	return take_label(painter, &(*cpu)->running_label);
}

static struct sonde_error *add_tracks(struct painter *painter)
{
	const struct sched_history *history = painter->history;
	struct cpu_track *cpu;

	TRY(vec_resize(&painter->cpus, history->cpus.count));
	for (uint32_t i = 0; i < history->cpus.count; i++)
		if (history->cpus.items[i].switches)
			TRY(find_cpu(painter, i, &cpu));
	vec_for_each (thread, &history->threads) {
		struct thread_track added = { .drawn_ns = history->events.first_ns };

		if (thread->tid)
			TRY(timeline_add_track(painter->timeline, TRACK_THREAD,
					       thread->pid == NO_PID ? thread->tid : thread->pid,
					       thread->tid, history->tasks.items[thread->task].comm,
					       &added.track));
		TRY(vec_push(&painter->threads, added));
	}
	return NULL;
}

static struct thread_track *track_of(const struct painter *painter, uint32_t task)
{
	return &painter->threads.items[painter->history->tasks.items[task].thread];
}

static struct sonde_error *add_span(struct painter *painter, struct track *track,
				    struct timeline_span span)
{
	TRY(timeline_begin(painter->timeline, track, span.label, span.start, span.is_inferred));
	return timeline_end(painter->timeline, track, span.end);
}

static struct sonde_error *add_mark(struct painter *painter, struct track *track,
				    struct timeline_mark mark)
{
	return track ? timeline_add_mark(painter->timeline, track, mark) : NULL;
}

static struct sonde_error *draw_run(struct painter *painter, const struct cpu_track *cpu,
				    uint32_t task, struct timeline_span span)
{
	struct thread_track *thread = track_of(painter, task);

	if (!thread->track)
		return NULL;
	span.label = painter->task_labels.items[task];
	TRY(add_span(painter, cpu->track, span));
	span.label = cpu->running_label;
	return add_span(painter, thread->track, span);
}

static struct sonde_error *draw_leaving(struct painter *painter, const struct cpu_track *cpu,
					const struct sched_step *step)
{
	const struct sched_event *event = step->event;
	const sched_gap_vec *gaps = &painter->history->cpus.items[event->cpu].gaps;
	struct thread_track *thread = track_of(painter, event->current);
	struct timeline_span span = { event->time_ns - sched_or_zero(step->run_ns),
				      event->time_ns };
	struct timeline_mark missing = { event->time_ns, MARK_ERROR,
					 "events are missing before this switch" };

	if (step->run_ns == SCHED_UNKNOWN) {
		span.start = thread->drawn_ns;
		span.is_inferred = true;
	}
	thread->drawn_ns = event->time_ns;
	thread->flow_id = 0;
	thread->is_running = false;
	if (!span.is_inferred || (!cpu->has_switched && !sched_gap_between(gaps, 0, span.end)))
		return draw_run(painter, cpu, event->current, span);
	TRY(add_mark(painter, cpu->track, missing));
	return add_mark(painter, thread->track, missing);
}

static enum off_cpu_label label_of_state(char state)
{
	if (state == 'T' || state == 't')
		return LABEL_STOPPED;
	return state == 'D' ? LABEL_UNINTERRUPTIBLE : LABEL_SLEEPING;
}

static struct sonde_error *draw_arriving(struct painter *painter, const struct sched_step *step)
{
	const struct sched_arrival *arrival = &step->arriving;
	struct thread_track *thread = track_of(painter, step->event->subject);
	uint64_t now_ns = step->event->time_ns;
	uint64_t ready_ns = now_ns - sched_or_zero(arrival->runnable_ns);
	const uint32_t *labels = painter->off_cpu_labels;

	if (!thread->track)
		return NULL;
	thread->is_running = true;
	if (arrival->state && arrival->state != 'R')
		TRY(add_span(painter, thread->track,
			     (struct timeline_span){ now_ns - arrival->wait_ns, ready_ns,
						     labels[label_of_state(arrival->state)] }));
	if (arrival->runnable_ns == SCHED_UNKNOWN)
		return NULL;
	TRY(add_span(painter, thread->track,
		     (struct timeline_span){
			     ready_ns, now_ns,
			     labels[arrival->state == 'R' ? LABEL_PREEMPTED : LABEL_RUNNABLE] }));
	if (!thread->flow_id)
		return NULL;
	return add_mark(
		painter, thread->track,
		(struct timeline_mark){ now_ns, MARK_FLOW_END, "wakeup", TAKE(thread->flow_id) });
}

/* An interrupt has nothing to do with the thread that it happens to interrupt. */
static struct sonde_error *draw_wakeup(struct painter *painter, const struct cpu_track *cpu,
				       const struct sched_event *event)
{
	struct track *waker = track_of(painter, event->current)->track;
	struct thread_track *woken = track_of(painter, event->subject);

	if (woken->is_running)
		return NULL;
	woken->flow_id = ++painter->flow_count;
	return add_mark(painter, waker && !event->in_interrupt ? waker : cpu->track,
			(struct timeline_mark){ event->time_ns, MARK_FLOW_START, "wakeup",
						woken->flow_id });
}

static struct sonde_error *draw_step(struct painter *painter, const struct sched_step *step)
{
	const struct sched_event *event = step->event;
	char text[sizeof("4294967295 events were lost")];
	struct cpu_track *cpu;

	TRY(find_cpu(painter, event->cpu, &cpu));
	switch (event->kind) {
	case SCHED_SWITCH:
		TRY(draw_leaving(painter, cpu, step));
		cpu->has_switched = true;
		cpu->last_switch = *event;
		return draw_arriving(painter, step);
	case SCHED_WAKEUP:
	case SCHED_START:
		return draw_wakeup(painter, cpu, event);
	case SCHED_LOSS:
		snprintf(text, sizeof(text), "%u events were lost", event->lost_count);
		return add_mark(painter, cpu->track,
				(struct timeline_mark){ event->time_ns, MARK_ERROR, text });
	default:
		return NULL;
	}
}

static struct sonde_error *draw_last_runs(struct painter *painter, uint64_t end_ns)
{
	vec_for_each (cpu, &painter->cpus) {
		const struct sched_event *last = &cpu->last_switch;

		if (!cpu->has_switched ||
		    track_of(painter, last->subject)->drawn_ns > last->time_ns ||
		    sched_gap_between(&painter->history->cpus.items[last->cpu].gaps, last->time_ns,
				      end_ns))
			continue;
		TRY(draw_run(painter, cpu, last->subject,
			     (struct timeline_span){ last->time_ns, end_ns }));
	}
	return NULL;
}

struct sonde_error *sched_fill_timeline(struct recording *recording, struct timeline *timeline)
{
	CLEANUP(sched_history_free) struct sched_history history = { 0 };
	CLEANUP(painter_free) struct painter painter = { &history, timeline };
	CLEANUP(sched_walk_free) struct sched_walk walk = { 0 };

	timeline->source = "scheduler events";
	TRY(sched_history_read(recording, (struct sched_history_options){ 0 }, &history));
	TRY(add_labels(&painter));
	TRY(add_tracks(&painter));
	TRY(sched_walk_start(&walk, &history, &(struct sample_filter){ 0 }));
	for (const struct sched_step *step; (step = sched_walk_next(&walk));)
		TRY(draw_step(&painter, step));
	TRY(sched_walk_check(&walk));
	return draw_last_runs(&painter, walk.end_ns);
}
