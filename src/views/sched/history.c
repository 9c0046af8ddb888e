#include "views/sched/history.h"

#include <inttypes.h>

#include "base/text.h"
#include "perfdata/file/reader.h"
#include "replay/sample_stream.h"
#include "views/sched/gaps.h"

#define IDLE_NAME "<idle>"

struct family {
	int32_t pid;
	int32_t parent_pid;
};

DEFINE_MAP(family_map, uint64_t, struct family, hash_u64, equal_u64)

struct history_reader {
	struct recording *recording;
	struct sched_history *history;
	struct sched_tracepoints tracepoints;
	struct sched_gap_finder gaps;
	/* The latest thread with each thread_key(). */
	struct index_map threads;
	struct family_map families;
	/* The n-th array of sites is the history's stack n + 1. */
	struct intern_table site_arrays;
};

static void history_reader_free(struct history_reader *reader)
{
	sched_tracepoints_free(&reader->tracepoints);
	sched_gap_finder_free(&reader->gaps);
	index_map_free(&reader->threads);
	family_map_free(&reader->families);
	intern_table_free(&reader->site_arrays);
}

static uint64_t thread_key(int32_t tid, uint32_t cpu)
{
	return tid ? (uint32_t)tid : (uint64_t)(cpu + 1) << 32;
}

static struct sonde_error *rename_thread(struct sched_history *history, uint32_t thread,
					 struct slice comm)
{
	uint32_t name;

	TRY(intern_bytes(&history->names, comm.bytes, comm.length, &name));
	history->threads.items[thread].task = history->tasks.count;
	return vec_push(&history->tasks, (struct sched_task){ thread, comm.length,
							      history->names.strings.items[name] });
}

static struct sonde_error *add_thread(struct history_reader *reader, struct sched_name name)
{
	const struct family *family = family_map_find(&reader->families, name.tid);
	struct sched_history *history = reader->history;
	struct sched_thread thread = { name.tid, name.tid ? NO_PID : 0, NO_PID,
				       .ended_ns = UINT64_MAX };

	if (family) {
		thread.pid = family->pid;
		thread.parent_pid = family->parent_pid;
	}
	if (!name.tid || !name.comm.bytes) {
		struct task known =
			replay_task(reader->recording->replay, NO_PID, name.tid, MOMENT_LATEST);
		const char *comm = name.tid ? known.comm ?: "" : IDLE_NAME;

		name.comm = (struct slice){ comm, strlen(comm) };
	}
	TRY(vec_push(&history->threads, thread));
	return rename_thread(history, history->threads.count - 1, name.comm);
}

static struct sonde_error *find_task(struct history_reader *reader, struct sched_name name,
				     const struct origin *origin, uint32_t *task)
{
	struct sched_history *history = reader->history;
	struct index_map_entry *entry;
	bool added;

	TRY(index_map_insert(&reader->threads, thread_key(name.tid, origin->cpu), &entry, &added));
	if (added || history->threads.items[entry->value].ended_ns < origin->time_ns) {
		entry->value = history->threads.count;
		TRY(add_thread(reader, name));
	}

	const struct sched_thread *thread = &history->threads.items[entry->value];
	const struct sched_task *known = &history->tasks.items[thread->task];
	if (name.tid && name.comm.bytes &&
	    !equal_slice((struct slice){ known->comm, known->comm_length }, name.comm))
		TRY(rename_thread(history, entry->value, name.comm));
	*task = thread->task;
	return NULL;
}

/* 'x' is how kernels before 4.14 say it. */
static bool is_final(char state)
{
	return state == 'X' || state == 'Z' || state == 'x';
}

static struct sonde_error *add_event(struct history_reader *reader, const struct origin *origin,
				     const struct sched_fact *fact)
{
	struct sched_history *history = reader->history;

	/* Filled in place: copying a struct whose small fields were just written stalls the CPU. */
	TRY(vec_reserve(&history->events, 1));
	struct sched_event *event = &history->events.items[history->events.count++];
	event->time_ns = origin->time_ns;
	event->stack = 0;
	event->cpu = origin->cpu;
	event->kind = fact->kind;
	event->state = fact->state;
	TRY(find_task(reader, fact->current, origin, &event->current));
	TRY(find_task(reader, fact->subject, origin, &event->subject));

	struct sched_thread *current =
		&history->threads.items[history->tasks.items[event->current].thread];
	/* The two tids differ for a thread that is exiting, and in a container. */
	if (origin->tid == current->tid)
		current->pid = origin->pid;
	if (fact->kind == SCHED_SWITCH) {
		TRY(sched_gaps_see_switch(&reader->gaps, origin, fact));
		if (is_final(fact->state))
			current->ended_ns = origin->time_ns;
	} else if (fact->kind == SCHED_MIGRATION) {
		event->from_cpu = fact->from_cpu;
		event->to_cpu = fact->to_cpu;
	} else {
		event->in_interrupt = fact->in_interrupt;
	}
	return NULL;
}

static struct sonde_error *see_sample(struct history_reader *reader, struct sighting *sighting)
{
	const struct origin *origin = &sighting->sample->origin;
	struct sched_fact fact;

	TRY(sched_gaps_see_sample(&reader->gaps, sighting->record, origin));
	if (!sched_tracepoints_cover(&reader->tracepoints, origin->event))
		return NULL;
	if (origin->cpu == NO_CPU)
		return error_new(SONDE_ERROR_FORMAT,
				 "the sample at offset %" PRIu64 " is on no CPU",
				 sighting->record->offset);
	TRY(sched_tracepoints_read(&reader->tracepoints, sighting->sample, &fact));
	sighting->tag = reader->history->events.count;
	sighting->wants_names =
		reader->history->has_stacks && fact.kind == SCHED_SWITCH && fact.current.tid;
	return add_event(reader, origin, &fact);
}

static struct sonde_error *see_fork(struct history_reader *reader, const struct record *record)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	return family_map_set(&reader->families, fork.tid,
			      (struct family){ fork.pid, fork.parent_pid });
}

/* Wakeups do not name the waker, which may have a new name since it was put on its CPU. */
static struct sonde_error *see_comm(struct history_reader *reader, const struct record *record)
{
	struct comm_record comm;
	uint32_t task;

	TRY(record_decode_comm(record, &comm));
	if (!index_map_find(&reader->threads, (uint32_t)comm.tid))
		return NULL;
	return find_task(reader, (struct sched_name){ comm.tid, { comm.name, strlen(comm.name) } },
			 &(struct origin){ 0 }, &task);
}

FLATTEN static struct sonde_error *see_record(void *context, struct sighting *sighting)
{
	struct history_reader *reader = context;

	switch (sighting->record->type) {
	case PERF_RECORD_SAMPLE:
		return see_sample(reader, sighting);
	case PERF_RECORD_FORK:
		return see_fork(reader, sighting->record);
	case PERF_RECORD_COMM:
		return see_comm(reader, sighting->record);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return sched_gaps_see_loss(&reader->gaps, reader->recording->meta,
					   sighting->record);
	default:
		return NULL;
	}
}

/* These start every stack, and say nothing about why the thread stopped. */
static bool is_part_of_switching(const char *function)
{
	return strcmp(function, "__schedule") == 0 || strcmp(function, "schedule") == 0 ||
	       strcmp(function, "preempt_schedule") == 0 ||
	       text_ends_with(function, "_sched_switch");
}

static struct sonde_error *add_stack(struct sched_history *history,
				     const struct named_sample *sample)
{
	const char **functions =
		arena_alloc(&history->names.arena, sample->site_count * sizeof(*functions));
	size_t count = 0;

	if (!functions)
		return error_no_memory();
	for (size_t i = 0; i < sample->site_count; i++) {
		const char *function = sample->sites[i]->names.frames[0].function;

		if (count || !is_part_of_switching(function))
			TRY(intern_string(&history->names, function, &functions[count++]));
	}
	return vec_push(&history->stacks, (struct sched_stack){ functions, count });
}

static struct sonde_error *attach_stacks(struct history_reader *reader,
					 struct sample_stream *stream)
{
	struct sched_history *history = reader->history;

	for (;;) {
		const struct named_sample *sample;
		uint32_t id;

		TRY(sample_stream_next(stream, &sample));
		if (!sample)
			return NULL;
		TRY(intern_bytes(&reader->site_arrays, (const char *)sample->sites,
				 sample->site_count * sizeof(*sample->sites), &id));
		if (id + 1 == history->stacks.count)
			TRY(add_stack(history, sample));
		history->events.items[sample->tag].stack = id + 1;
	}
}

static void warn_of_doubts(const struct history_reader *reader)
{
	const struct meta_event *switches = reader->tracepoints.switch_event;
	uint32_t online = reader->recording->meta->cpus_online, seen = 0;
	struct notes *notes = reader->recording->notes;

	vec_for_each (cpu, &reader->history->cpus)
		seen += cpu->switches > 0;
	if (!seen)
		notes_warn(notes, "no switch was recorded");
	else if (MAX(seen, switches->ids.count) < online)
		notes_warn(notes,
			   "only %u of %u CPUs were recorded, so waits and delays include any "
			   "time that a task ran on the others",
			   seen, online);
	if (!reader->tracepoints.has_wakeups)
		notes_warn(notes,
			   "wakeups were not recorded, so the delays after them are unknown");
	if (reader->gaps.mismatches)
		notes_warn(notes,
			   "%" PRIu64
			   " switches do not follow from the one before on their CPU, so "
			   "some are missing\nrecord whole CPUs, as 'sonde sched record' does",
			   reader->gaps.mismatches);
	if (reader->history->gaps.count)
		notes_warn(notes,
			   "times that reach into a stretch with missing events are unknown, "
			   "and no total includes them");
}

static int compare_events(const void *a, const void *b)
{
	const struct sched_event *x = *(const struct sched_event *const *)a;
	const struct sched_event *y = *(const struct sched_event *const *)b;

	return COMPARE(x->time_ns, y->time_ns) ?: COMPARE(x, y);
}

/* A busy machine with many CPUs writes more in a round than the queue that sorts records holds. */
static struct sonde_error *restore_order(struct sched_history *history)
{
	CLEANUP(vec_free) VEC(const struct sched_event *) order = { 0 };
	CLEANUP(vec_free) typeof(history->events) unsorted = { 0 };
	const struct sched_event *events = history->events.items;
	size_t sorted = 1;

	while (sorted < history->events.count &&
	       events[sorted - 1].time_ns <= events[sorted].time_ns)
		sorted++;
	if (sorted >= history->events.count)
		return NULL;
	unsorted = TAKE(history->events);
	vec_for_each (event, &unsorted)
		TRY(vec_push(&order, event));
	vec_sort(&order, compare_events);
	vec_for_each (event, &order)
		TRY(vec_push(&history->events, **event));
	return NULL;
}

struct sonde_error *sched_history_read(struct recording *recording, bool with_stacks,
				       struct sched_history *history)
{
	CLEANUP(history_reader_free)
	struct history_reader reader = { recording, history, .gaps.history = history };
	CLEANUP(sample_stream_freep) struct sample_stream *stream = NULL;
	const struct sample_options options = { .detail = DETAIL_FUNCTIONS };

	TRY_WRAP(sched_tracepoints_bind(&reader.tracepoints, recording->meta), "%s",
		 reader_name(recording->reader));
	history->has_stacks = with_stacks && reader.tracepoints.switch_event->attr.sample_type &
						     PERF_SAMPLE_CALLCHAIN;
	TRY(vec_push(&history->stacks, (struct sched_stack){ 0 }));
	TRY(sample_stream_new(recording, &options, &stream));
	sample_stream_observe(stream, see_record, &reader);
	TRY(attach_stacks(&reader, stream));
	TRY(restore_order(history));
	TRY(sched_gaps_finish(&reader.gaps, reader_is_partial(recording->reader)));
	warn_of_doubts(&reader);
	return sample_stream_assess(stream, &history->quality);
}

void sched_history_free(struct sched_history *history)
{
	vec_for_each (cpu, &history->cpus)
		vec_free(&cpu->gaps);
	vec_free(&history->events);
	vec_free(&history->threads);
	vec_free(&history->tasks);
	vec_free(&history->stacks);
	vec_free(&history->cpus);
	vec_free(&history->gaps);
	quality_free(&history->quality);
	intern_table_free(&history->names);
}

void sched_append_task(const struct sched_history *history, uint32_t task, struct buffer *text)
{
	const struct sched_thread *thread = sched_thread_of(history, task);

	buffer_append_string(text, history->tasks.items[task].comm);
	if (thread->pid != NO_PID && thread->pid != thread->tid)
		buffer_printf(text, "[%d/%d]", thread->tid, thread->pid);
	else if (thread->tid)
		buffer_printf(text, "[%d]", thread->tid);
}
