#include "views/sched/threads.h"

#include "base/index.h"

#define IDLE_NAME "<idle>"

static uint64_t thread_key(int32_t tid, uint16_t cpu)
{
	return tid ? (uint32_t)tid : pair_key(1, cpu);
}

static struct recent_thread *recent_of(struct sched_thread_finder *finder, uint64_t key)
{
	return &finder->recent[key % SCHED_RECENT_THREADS];
}

static struct sonde_error *rename_thread(struct sched_thread_finder *finder, uint32_t index,
					 uint32_t name)
{
	struct sched_history *history = finder->history;
	struct sched_thread *thread = &history->threads.items[index];

	thread->name = name;
	thread->task = history->tasks.count;
	return vec_push(&history->tasks,
			(struct sched_task){ index, !thread->tid,
					     sched_digester_name(finder->digester, name) });
}

static struct sonde_error *add_thread(struct sched_thread_finder *finder, int32_t tid,
				      uint32_t name)
{
	const struct sched_family *family = sched_family_map_find(&finder->families, tid);
	struct sched_history *history = finder->history;
	struct sched_thread thread = { tid, tid ? NO_PID : 0, NO_PID, .ended_ns = UINT64_MAX };

	if (family) {
		thread.pid = family->pid;
		thread.parent_pid = family->parent_pid;
	}
	if (name == SCHED_NO_NAME) {
		struct task task =
			replay_task(finder->recording->replay, NO_PID, tid, MOMENT_LATEST);

		TRY(sched_digester_number(finder->digester,
					  slice_of(tid ? task.comm ?: "" : IDLE_NAME), &name));
	}
	TRY(vec_push(&history->threads, thread));
	return rename_thread(finder, history->threads.count - 1, name);
}

/* Brings the thread up to date, and copies it among the recent ones. */
__attribute__((noinline)) static struct sonde_error *load_thread(struct sched_thread_finder *finder,
								 int32_t tid, uint32_t name,
								 const struct sched_digest *sample)
{
	struct sched_history *history = finder->history;
	uint64_t key = thread_key(tid, sample->cpu);
	struct index_map_entry *entry;
	bool added;

	TRY(index_map_insert(&finder->latest, key, &entry, &added));
	if (added || history->threads.items[entry->value].ended_ns < sample->time_ns) {
		entry->value = history->threads.count;
		TRY(add_thread(finder, tid, name));
	}

	const struct sched_thread *thread = &history->threads.items[entry->value];
	if ((name ?: thread->name) != thread->name)
		TRY(rename_thread(finder, entry->value, name));
	*recent_of(finder, key) = (struct recent_thread){
		key, thread->task, thread->name, thread->ended_ns, thread->pid, thread->has_run,
	};
	return NULL;
}

/* @found is valid until the next call. */
static struct sonde_error *find_thread(struct sched_thread_finder *finder, int32_t tid,
				       uint32_t name, const struct sched_digest *sample,
				       struct recent_thread **found)
{
	uint64_t key = thread_key(tid, sample->cpu);
	struct recent_thread *recent = *found = recent_of(finder, key);

	if (likely(recent->key == key && recent->ended_ns >= sample->time_ns &&
		   (name ?: recent->name) == recent->name))
		return NULL;
	return load_thread(finder, tid, name, sample);
}

/* 'x' is how kernels before 4.14 say it. */
static bool is_final(char state)
{
	return state == 'X' || state == 'Z' || state == 'x';
}

static void see_running(struct sched_history *history, struct recent_thread *recent,
			const struct sched_digest *sample)
{
	if (likely(recent->has_run && recent->pid == sample->current_pid &&
		   !is_final(sample->state)))
		return;

	struct sched_thread *thread =
		&history->threads.items[history->tasks.items[recent->task].thread];

	recent->has_run = thread->has_run = true;
	recent->pid = sample->current_pid;
	if (sample->current_pid != NO_PID)
		thread->pid = sample->current_pid;
	if (is_final(sample->state))
		recent->ended_ns = thread->ended_ns = sample->time_ns;
}

static struct sonde_error *see_sample(struct sched_thread_finder *finder,
				      const struct sched_digest *sample, struct sched_event *event)
{
	uint32_t name = sample->kind == SCHED_SWITCH ? sample->current_name : SCHED_NO_NAME;
	struct recent_thread *thread;

	*event = (struct sched_event){ sample->time_ns, .cpu = sample->cpu, .kind = sample->kind,
				       .state = sample->state };
	TRY(find_thread(finder, sample->current_tid, name, sample, &thread));
	event->current = thread->task;
	see_running(finder->history, thread, sample);
	TRY(find_thread(finder, sample->subject_tid, sample->subject_name, sample, &thread));
	event->subject = thread->task;
	if (unlikely(sample->kind == SCHED_MIGRATION)) {
		event->from_cpu = sample->from_cpu;
		event->to_cpu = sample->to_cpu;
	} else if (sample->kind != SCHED_SWITCH) {
		event->in_interrupt = sample->in_interrupt;
	}
	return NULL;
}

FLATTEN struct sonde_error *sched_threads_see_samples(struct sched_thread_finder *finder,
						      const struct sched_digest *samples,
						      size_t count, struct sched_event *events,
						      size_t *event_count)
{
	struct sched_event *event = events;

	for (const struct sched_digest *sample = samples; sample < samples + count; sample++)
		if (sample->kind != SCHED_UNRELATED)
			TRY(see_sample(finder, sample, event++));
	*event_count = event - events;
	return NULL;
}

struct sonde_error *sched_threads_see_fork(struct sched_thread_finder *finder,
					   const struct record *record)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	return sched_family_map_set(&finder->families, fork.tid,
				    (struct sched_family){ fork.pid, fork.parent_pid });
}

/* Wakeups do not name the waker, which may have a new name since it was put on its CPU. */
struct sonde_error *sched_threads_see_comm(struct sched_thread_finder *finder,
					   const struct record *record)
{
	struct comm_record comm;
	uint32_t name;

	TRY(record_decode_comm(record, &comm));
	if (!index_map_find(&finder->latest, (uint32_t)comm.tid))
		return NULL;
	TRY(sched_digester_number(finder->digester, slice_of(comm.name), &name));
	return load_thread(finder, comm.tid, name, &(struct sched_digest){ 0 });
}

/* A thread whose fork is not in the recording shows its pid only in its own samples. */
size_t sched_threads_identified(struct sched_thread_finder *finder)
{
	const struct sched_history *history = finder->history;

	for (; finder->identified < history->threads.count; finder->identified++) {
		const struct sched_thread *thread = &history->threads.items[finder->identified];

		if (thread->pid == NO_PID && !thread->has_run)
			break;
	}
	return finder->identified;
}

void sched_thread_finder_free(struct sched_thread_finder *finder)
{
	index_map_free(&finder->latest);
	sched_family_map_free(&finder->families);
}
