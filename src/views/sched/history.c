#include "views/sched/history.h"

#include <inttypes.h>

#include "base/text.h"
#include "replay/digests.h"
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
	struct sched_digester digester;
	/* Other threads read what is above while one writes what is below. */
	_Alignas(CACHE_LINE_BYTES) struct sched_gap_finder gaps;
	/* The latest thread with each thread_key(). */
	struct index_map threads;
	struct family_map families;
	/* The n-th array of sites is the history's stack n + 1. */
	struct intern_table site_arrays;
	/* These follow the history's events. Stacks come later than their switches, or never. */
	VEC(struct sched_event) waiting;
	size_t first_waiting;
	/* The number of the latest switch whose stack was asked for. */
	uint64_t last_asked;
};

static void history_reader_free(struct history_reader *reader)
{
	sched_tracepoints_free(&reader->tracepoints);
	sched_digester_free(&reader->digester);
	sched_gap_finder_free(&reader->gaps);
	vec_free(&reader->waiting);
	index_map_free(&reader->threads);
	family_map_free(&reader->families);
	intern_table_free(&reader->site_arrays);
}

static uint64_t thread_key(int32_t tid, uint32_t cpu)
{
	return tid ? (uint32_t)tid : (uint64_t)(cpu + 1) << 32;
}

static struct sonde_error *rename_thread(struct sched_history *history, uint32_t thread,
					 const char *comm)
{
	history->threads.items[thread].task = history->tasks.count;
	return vec_push(&history->tasks, (struct sched_task){ thread, comm });
}

static struct sonde_error *add_thread(struct history_reader *reader, int32_t tid, const char *comm)
{
	const struct family *family = family_map_find(&reader->families, tid);
	struct sched_history *history = reader->history;
	struct sched_thread thread = { tid, tid ? NO_PID : 0, NO_PID, .ended_ns = UINT64_MAX };

	if (family) {
		thread.pid = family->pid;
		thread.parent_pid = family->parent_pid;
	}
	if (!comm) {
		struct task known =
			replay_task(reader->recording->replay, NO_PID, tid, MOMENT_LATEST);

		TRY(sched_digester_intern(&reader->digester,
					  slice_of(tid ? known.comm ?: "" : IDLE_NAME), &comm));
	}
	TRY(vec_push(&history->threads, thread));
	return rename_thread(history, history->threads.count - 1, comm);
}

/* @comm is as in a digest. */
static struct sonde_error *find_task(struct history_reader *reader, int32_t tid, const char *comm,
				     const struct sched_event *event, uint32_t *task)
{
	struct sched_history *history = reader->history;
	struct index_map_entry *entry;
	bool added;

	TRY(index_map_insert(&reader->threads, thread_key(tid, event->cpu), &entry, &added));
	if (unlikely(added || history->threads.items[entry->value].ended_ns < event->time_ns)) {
		entry->value = history->threads.count;
		TRY(add_thread(reader, tid, comm));
	}

	const struct sched_thread *thread = &history->threads.items[entry->value];
	const char *known = history->tasks.items[thread->task].comm;

	if (unlikely((comm ?: known) != known))
		TRY(rename_thread(history, entry->value, comm));
	*task = thread->task;
	return NULL;
}

/* 'x' is how kernels before 4.14 say it. */
static bool is_final(char state)
{
	return state == 'X' || state == 'Z' || state == 'x';
}

static struct sonde_error *add_event(struct history_reader *reader, const struct sched_event *event,
				     bool awaits_stack)
{
	if (awaits_stack || reader->waiting.count)
		return vec_push(&reader->waiting, *event);
	return sched_events_add(&reader->history->events, event);
}

static bool wants_stack(const struct history_reader *reader, const struct sched_digest *sample)
{
	return reader->history->has_stacks && sample->has_fact && sample->kind == SCHED_SWITCH &&
	       sample->current_tid;
}

FLATTEN static struct sonde_error *
follow_sample(struct history_reader *reader, const struct sched_digest *sample, uint64_t time_ns)
{
	struct sched_history *history = reader->history;
	struct sched_event event = { time_ns, .cpu = sample->cpu, .kind = sample->kind,
				     .state = sample->state };

	TRY(sched_gaps_see_sample(&reader->gaps, sample, time_ns));
	if (!sample->has_fact)
		return NULL;
	TRY(find_task(reader, sample->current_tid, sample->current_comm, &event, &event.current));
	TRY(find_task(reader, sample->subject_tid, sample->subject_comm, &event, &event.subject));

	struct sched_thread *current =
		&history->threads.items[history->tasks.items[event.current].thread];
	/* The two tids differ for a thread that is exiting, and in a container. */
	if (sample->tid == current->tid)
		current->pid = sample->pid;
	if (sample->kind == SCHED_SWITCH) {
		if (is_final(sample->state))
			current->ended_ns = time_ns;
	} else if (sample->kind == SCHED_MIGRATION) {
		event.from_cpu = sample->from_cpu;
		event.to_cpu = sample->to_cpu;
	} else {
		event.in_interrupt = sample->in_interrupt;
	}
	return add_event(reader, &event, wants_stack(reader, sample));
}

static struct sonde_error *see_sample(struct history_reader *reader, struct sighting *sighting)
{
	struct sched_digest digest;

	TRY(sched_digest_sample(&reader->digester, SCHED_FOLLOWING_WORKER, sighting->sample,
				sighting->record->offset, &digest));
	sighting->tag = sched_events_count(&reader->history->events) + reader->waiting.count -
			reader->first_waiting;
	sighting->wants_names = wants_stack(reader, &digest);
	if (sighting->wants_names)
		reader->last_asked = sighting->tag;
	if (reader->waiting.count)
		sighting->held_bytes = sizeof(struct sched_event);
	return follow_sample(reader, &digest, sighting->sample->origin.time_ns);
}

static struct sonde_error *see_loss(struct history_reader *reader, const struct record *record)
{
	struct sched_event event;

	TRY(sched_gaps_see_loss(&reader->gaps, reader->recording->meta, record, &event));
	return event.time_ns ? add_event(reader, &event, false) : NULL;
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
	const char *name;
	uint32_t task;

	TRY(record_decode_comm(record, &comm));
	if (!index_map_find(&reader->threads, (uint32_t)comm.tid))
		return NULL;
	TRY(sched_digester_intern(&reader->digester, slice_of(comm.name), &name));
	return find_task(reader, comm.tid, name, &(struct sched_event){ 0 }, &task);
}

static struct sonde_error *see_record(void *context, struct sighting *sighting)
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
		return see_loss(reader, sighting->record);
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

/* Moves the waiting events whose numbers are below @end to the history. */
static struct sonde_error *stop_waiting(struct history_reader *reader, uint64_t end)
{
	struct sched_events *events = &reader->history->events;

	while (reader->first_waiting < reader->waiting.count && sched_events_count(events) < end)
		TRY(sched_events_add(events, &reader->waiting.items[reader->first_waiting++]));
	if (reader->first_waiting == reader->waiting.count)
		reader->first_waiting = reader->waiting.count = 0;
	return NULL;
}

static struct sonde_error *attach_stack(struct history_reader *reader,
					const struct named_sample *sample)
{
	struct sched_history *history = reader->history;
	uint32_t id;

	/* A sample that has read a group comes once for each member. */
	if (sample->tag < sched_events_count(&history->events))
		return NULL;
	TRY(intern_bytes(&reader->site_arrays, (const char *)sample->sites,
			 sample->site_count * sizeof(*sample->sites), &id));
	if (id + 1 == history->stacks.count)
		TRY(add_stack(history, sample));
	TRY(stop_waiting(reader, sample->tag));
	reader->waiting.items[reader->first_waiting].stack = id + 1;
	return sample->tag == reader->last_asked ? stop_waiting(reader, UINT64_MAX) : NULL;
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

static struct sonde_error *conclude(struct history_reader *reader)
{
	TRY(stop_waiting(reader, UINT64_MAX));
	TRY(sched_events_sort(&reader->history->events));
	TRY(sched_gaps_finish(&reader->gaps, reader_is_partial(reader->recording->reader)));
	warn_of_doubts(reader);
	return NULL;
}

static struct sonde_error *read_with_stacks(struct history_reader *reader)
{
	CLEANUP(sample_stream_freep) struct sample_stream *stream = NULL;
	const struct sample_options options = { .detail = DETAIL_FUNCTIONS };

	TRY(sample_stream_new(reader->recording, &options, &stream));
	sample_stream_observe(stream, see_record, reader);
	for (;;) {
		const struct named_sample *sample;

		TRY(sample_stream_next(stream, &sample));
		if (!sample)
			break;
		TRY(attach_stack(reader, sample));
	}
	TRY(conclude(reader));
	return sample_stream_assess(stream, &reader->history->quality);
}

static bool digest_sample(void *context, unsigned int worker, const struct sample *sample,
			  uint64_t offset, void *digest)
{
	struct history_reader *reader = context;

	return !error_discard(
		sched_digest_sample(&reader->digester, worker, sample, offset, digest));
}

static struct sonde_error *see_digest(void *context, const void *digest, uint64_t time_ns)
{
	return follow_sample(context, digest, time_ns);
}

static struct sonde_error *read_without_stacks(struct history_reader *reader)
{
	const struct digest_observer observer = { sizeof(struct sched_digest), digest_sample,
						  see_digest, see_record, reader };

	TRY(digests_observe(reader->recording, &observer, &reader->history->quality));
	TRY(conclude(reader));
	return quality_assess(&reader->history->quality, reader->recording);
}

struct sonde_error *sched_history_read(struct recording *recording, bool with_stacks,
				       struct sched_history *history)
{
	CLEANUP(history_reader_free)
	struct history_reader reader = {
		recording,
		history,
		.digester = { &reader.tracepoints, &history->names, PTHREAD_MUTEX_INITIALIZER },
		.gaps.history = history,
	};

	TRY_WRAP(sched_tracepoints_bind(&reader.tracepoints, recording->meta), "%s",
		 reader_name(recording->reader));
	history->has_stacks = with_stacks && reader.tracepoints.switch_event->attr.sample_type &
						     PERF_SAMPLE_CALLCHAIN;
	TRY(vec_push(&history->stacks, (struct sched_stack){ 0 }));
	return history->has_stacks ? read_with_stacks(&reader) : read_without_stacks(&reader);
}

void sched_history_free(struct sched_history *history)
{
	vec_for_each (cpu, &history->cpus)
		vec_free(&cpu->gaps);
	sched_events_free(&history->events);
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
