#include "format/quality_json.h"
#include "views/sched/output/writers.h"

static void write_task(struct json *json, const struct sched_history *history, uint32_t task)
{
	const struct sched_thread *thread = sched_thread_of(history, task);

	json_i64(json, "tid", thread->tid);
	json_i64(json, "pid", thread->pid);
	json_string(json, "comm", history->tasks.items[task].comm);
}

static void write_times(struct json *json, const struct sched_step *step)
{
	static const char *const keys[] = { "wait_ns", "delay_ns", "run_ns" };
	const uint64_t times_ns[] = { step->leaving.wait_ns, step->leaving.delay_ns, step->run_ns };
	bool all_known = true;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		json_u64(json, keys[i], sched_or_zero(times_ns[i]));
		all_known &= times_ns[i] != SCHED_UNKNOWN;
	}
	if (all_known)
		return;
	json_begin_array(json, "unknown");
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (times_ns[i] == SCHED_UNKNOWN)
			json_string(json, NULL, keys[i]);
	json_end_array(json);
}

static void write_switch(struct json *json, const struct timehist *timehist,
			 const struct sched_step *step)
{
	const struct sched_history *history = timehist->history;
	const struct sched_event *event = step->event;
	const struct sched_stack *stack = &history->stacks.items[event->stack];
	bool is_idle = sched_is_idle(history, event->current);

	write_task(json, history, event->current);
	write_times(json, step);
	json_string(json, "state", (char[]){ is_idle ? 'I' : event->state, 0 });
	if (step->leaving.state == 'R' && !is_idle)
		json_bool(json, "was_preempted", true);
	json_i64(json, "next_tid", sched_thread_of(history, event->subject)->tid);
	if (!history->has_stacks)
		return;
	json_begin_array(json, "stack");
	for (size_t i = 0; i < MIN(stack->count, timehist->options.max_stack); i++)
		json_string(json, NULL, stack->functions[i]);
	json_end_array(json);
}

static void write_step(struct json *json, const struct timehist *timehist,
		       const struct sched_step *step)
{
	const struct sched_event *event = step->event;

	json_begin_object(json, NULL);
	json_u64(json, "time_ns", event->kind == SCHED_SWITCH ? step->time_ns : event->time_ns);
	json_u64(json, "cpu", event->cpu);
	if (event->kind == SCHED_SWITCH) {
		write_switch(json, timehist, step);
	} else if (event->kind == SCHED_LOSS) {
		json_u64(json, "events", event->lost_count);
	} else {
		write_task(json, timehist->history, event->subject);
		json_i64(json, "by_tid", sched_thread_of(timehist->history, event->current)->tid);
		if (event->kind == SCHED_MIGRATION) {
			json_u64(json, "from_cpu", event->from_cpu);
			json_u64(json, "to_cpu", event->to_cpu);
		} else {
			json_bool(json, "by_interrupt", event->in_interrupt);
		}
	}
	json_end_object(json);
}

/* @kinds has a bit for each enum sched_kind. */
static struct sonde_error *write_steps(struct json *json, const struct timehist *timehist,
				       const char *key, unsigned int kinds)
{
	CLEANUP(sched_walk_free) struct sched_walk walk = { 0 };

	TRY(sched_walk_start(&walk, timehist->history, timehist->filter));
	json_begin_array(json, key);
	for (const struct sched_step *step;
	     !ferror_unlocked(json->stream) && (step = sched_walk_next(&walk));)
		if (step->is_selected && kinds >> step->event->kind & 1)
			write_step(json, timehist, step);
	json_end_array(json);
	return sched_walk_check(&walk);
}

static void write_thread_total(struct json *json, const struct sched_history *history,
			       const struct sched_thread_total *total)
{
	json_begin_object(json, NULL);
	write_task(json, history, total->task);
	json_i64(json, "parent_pid", sched_thread_of(history, total->task)->parent_pid);
	json_u64(json, "switches", total->switches);
	json_u64(json, "migrations", total->migrations);
	json_u64(json, "known_runs", total->runs);
	json_u64(json, "run_ns", total->run_ns);
	json_u64(json, "min_run_ns", total->min_run_ns);
	json_u64(json, "avg_run_ns", sched_mean_run_ns(total));
	json_u64(json, "max_run_ns", total->max_run_ns);
	json_double(json, "stddev_percent", sched_run_spread(total));
	json_u64(json, "sleep_ns", total->sleep_ns);
	json_u64(json, "iowait_ns", total->uninterruptible_ns);
	json_u64(json, "preempt_ns", total->preempted_ns);
	json_u64(json, "delay_ns", total->delay_ns);
	json_end_object(json);
}

static void write_summary(struct json *json, const struct timehist *timehist)
{
	const struct sched_summary *summary = timehist->summary;

	json_begin_object(json, "summary");
	json_u64(json, "switches", summary->switches);
	json_u64(json, "run_ns", summary->run_ns);
	json_u64(json, "elapsed_ns", summary->elapsed_ns);
	json_begin_array(json, "threads");
	vec_for_each (total, &summary->threads)
		write_thread_total(json, timehist->history, total);
	json_end_array(json);
	json_begin_array(json, "cpus");
	vec_for_each (cpu, &summary->cpus) {
		json_begin_object(json, NULL);
		json_u64(json, "cpu", cpu->cpu);
		json_u64(json, "idle_ns", cpu->idle_ns);
		json_u64(json, "idle_at_ends_ns", cpu->idle_at_ends_ns);
		json_u64(json, "missing_ns", cpu->missing_ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

struct sonde_error *timehist_write_json(const struct timehist *timehist, FILE *stream)
{
	if (timehist->summary)
		TRY(sched_summarise(timehist->history, timehist->filter, timehist->summary));

	struct json json = json_begin_document(stream);

	if (timehist->has_rows) {
		TRY(write_steps(&json, timehist, "switches", 1 << SCHED_SWITCH));
		if (timehist->options.wakeups)
			TRY(write_steps(&json, timehist, "wakeups",
					1 << SCHED_WAKEUP | 1 << SCHED_START));
		if (timehist->options.migrations)
			TRY(write_steps(&json, timehist, "migrations", 1 << SCHED_MIGRATION));
		TRY(write_steps(&json, timehist, "losses", 1 << SCHED_LOSS));
	}
	if (timehist->summary)
		write_summary(&json, timehist);
	quality_write_json(&json, &timehist->history->quality);
	json_end_object(&json);
	return NULL;
}

void latency_write_json(const struct latency_report *report, FILE *stream)
{
	static const char *const keys[LATENCY_FIGURES] = {
		"run_ns",       "delays",       "total_delay_ns", "avg_delay_ns",
		"p50_delay_ns", "p95_delay_ns", "p99_delay_ns",   "max_delay_ns",
	};
	struct json json = json_begin_document(stream);

	json_begin_array(&json, "tasks");
	vec_for_each (row, &report->rows) {
		json_begin_object(&json, NULL);
		write_task(&json, report->history, row->task);
		json_u64(&json, "threads", row->thread_count);
		for (size_t i = 0; i < LATENCY_FIGURES; i++)
			json_u64(&json, keys[i], row->figures[i]);
		json_u64(&json, "max_start_ns", row->worst_end_ns - row->figures[LATENCY_MAX]);
		json_u64(&json, "max_end_ns", row->worst_end_ns);
		json_u64(&json, "max_cpu", row->worst_cpu);
		json_end_object(&json);
	}
	json_end_array(&json);
	quality_write_json(&json, &report->history->quality);
	json_end_object(&json);
}
