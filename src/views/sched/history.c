#include "views/sched/history.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "base/text.h"
#include "replay/digests.h"
#include "replay/sample_stream.h"
#include "views/sched/gaps.h"
#include "views/sched/threads.h"

enum {
	/* Few enough for the cache. It is also the least that is read ahead of what is settled. */
	PART_EVENTS = 8192,
	/* Of the events that wait to be settled, this many need no temporary file. */
	EVENTS_IN_MEMORY = 8 * PART_EVENTS,
	/* So many digests are followed at once. */
	FOLLOWED_DIGESTS = 256,
};

/* How far a history had got at some moment. */
struct checkpoint {
	uint64_t time_ns, events;
	size_t threads, tasks;
};

struct history_reader {
	struct sched_tracepoints tracepoints;
	struct sched_digester digester;

	/* Other threads read what is above while one writes what is below. */
	_Alignas(CACHE_LINE_BYTES) struct recording *recording;
	struct sched_history *history;
	struct sched_gap_finder gaps;
	struct sched_thread_finder threads;
	bool has_ended;

	/* Where the next part is to end, and where the last one did. */
	struct checkpoint pending, settled;
	uint64_t newest_ns;
	/* Once an event has been out of order, none is settled until all are sorted. */
	bool may_settle;
	/* They were left out, as newer ones were settled already. */
	uint64_t late_events;

	/* Without stacks. @digests have yet to be followed. */
	struct digest_stream digest_stream;
	struct order_digests digests;

	/* With stacks. */
	struct sample_stream *samples;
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
	if (!reader)
		return;
	digest_stream_stop(&reader->digest_stream);
	sample_stream_freep(&reader->samples);
	sched_tracepoints_free(&reader->tracepoints);
	sched_digester_free(&reader->digester);
	sched_gap_finder_free(&reader->gaps);
	sched_thread_finder_free(&reader->threads);
	vec_free(&reader->waiting);
	intern_table_free(&reader->site_arrays);
	free(reader);
}

static bool is_late(const struct history_reader *reader, uint64_t time_ns)
{
	return time_ns < reader->settled.time_ns;
}

/* The events ascend. */
static struct sonde_error *add_events(struct history_reader *reader,
				      const struct sched_event *events, size_t count,
				      bool awaits_stack)
{
	if (count && unlikely(events->time_ns < reader->newest_ns)) {
		reader->may_settle = false;
		for (; count && is_late(reader, events->time_ns); events++, count--) {
			reader->late_events++;
			TRY(sched_gaps_add(&reader->gaps, events->cpu, events->time_ns,
					   reader->settled.time_ns));
		}
	}
	if (!count)
		return NULL;
	reader->newest_ns = MAX(reader->newest_ns, events[count - 1].time_ns);
	if (awaits_stack || reader->waiting.count)
		return vec_append(&reader->waiting, events, count);
	return sched_events_add(&reader->history->events, events, count);
}

static bool wants_stack(const struct history_reader *reader, const struct sched_digest *sample)
{
	return reader->history->has_stacks && sample->kind == SCHED_SWITCH && sample->current_tid &&
	       !is_late(reader, sample->time_ns);
}

/* The samples ascend, and only one that comes alone can want a stack. */
static struct sonde_error *follow_samples(struct history_reader *reader,
					  const struct sched_digest *samples, size_t count)
{
	struct sched_event events[FOLLOWED_DIGESTS];
	size_t event_count;

	TRY(sched_gaps_see_samples(&reader->gaps, samples, count));
	TRY(sched_threads_see_samples(&reader->threads, samples, count, events, &event_count));
	return add_events(reader, events, event_count, wants_stack(reader, samples));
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
	return follow_samples(reader, &digest, 1);
}

static struct sonde_error *see_loss(struct history_reader *reader, const struct record *record)
{
	struct sched_event event;

	TRY(sched_gaps_see_loss(&reader->gaps, reader->recording->meta, record, &event));
	return event.time_ns ? add_events(reader, &event, 1, false) : NULL;
}

static struct sonde_error *see_record(void *context, struct sighting *sighting)
{
	struct history_reader *reader = context;

	switch (sighting->record->type) {
	case PERF_RECORD_SAMPLE:
		return see_sample(reader, sighting);
	case PERF_RECORD_FORK:
		return sched_threads_see_fork(&reader->threads, sighting->record);
	case PERF_RECORD_COMM:
		return sched_threads_see_comm(&reader->threads, sighting->record);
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
		TRY(sched_events_add(events, &reader->waiting.items[reader->first_waiting++], 1));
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
	uint32_t online = reader->recording->meta->cpus_online, seen = 0;
	struct notes *notes = reader->recording->notes;

	vec_for_each (cpu, &reader->history->cpus)
		seen += cpu->switches > 0;
	if (!seen)
		notes_warn(notes, "no switch was recorded");
	else if (MAX(seen, reader->tracepoints.id_count) < online)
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
	if (reader->late_events)
		notes_warn(notes,
			   "%" PRIu64
			   " events were so far out of order that they were left out, so "
			   "times up to %.6f s may be wrong\n"
			   "add --time 0%%-100%% to sort all events first",
			   reader->late_events, (double)reader->settled.time_ns / NS_PER_SECOND);
	if (reader->history->gaps.count)
		notes_warn(notes,
			   "times that reach into a stretch with missing events are unknown, "
			   "and no total includes them");
}

static struct sonde_error *conclude(struct history_reader *reader)
{
	struct sched_history *history = reader->history;

	TRY(stop_waiting(reader, UINT64_MAX));
	TRY(sched_events_sort(&history->events));
	TRY(sched_gaps_finish(&reader->gaps, reader_is_partial(reader->recording->reader)));
	history->settled_events = sched_events_count(&history->events);
	history->settled_tasks = history->tasks.count;
	warn_of_doubts(reader);
	return reader->samples ? sample_stream_assess(reader->samples, &history->quality)
			       : quality_assess(&history->quality, reader->recording);
}

/* This and the next stop at the end, or once the history has @count events. */
static struct sonde_error *read_with_stacks(struct history_reader *reader, uint64_t count)
{
	while (!reader->has_ended && sched_events_count(&reader->history->events) < count) {
		const struct named_sample *sample;

		TRY(sample_stream_next(reader->samples, &sample));
		reader->has_ended = !sample;
		if (sample)
			TRY(attach_stack(reader, sample));
	}
	return NULL;
}

FLATTEN static struct sonde_error *read_without_stacks(struct history_reader *reader,
						       uint64_t count)
{
	struct order_digests *digests = &reader->digests;

	while (!reader->has_ended && sched_events_count(&reader->history->events) < count) {
		if (!digests->count) {
			TRY(digest_stream_next(&reader->digest_stream, digests));
			reader->has_ended = reader->digest_stream.has_ended;
			continue;
		}

		const struct sched_digest *samples = digests->first;
		uint64_t missing = count - sched_events_count(&reader->history->events);
		size_t taken = MIN(MIN(digests->count, FOLLOWED_DIGESTS), missing);

		*digests = (struct order_digests){ samples + taken, digests->count - taken };
		TRY(follow_samples(reader, samples, taken));
	}
	return NULL;
}

static bool can_settle(struct history_reader *reader, const struct checkpoint *checkpoint)
{
	uint32_t online = reader->recording->meta->cpus_online;
	size_t cpu_count = MAX(online, reader->tracepoints.id_count);

	return reader->may_settle && online &&
	       checkpoint->time_ns < sched_gaps_known_until(&reader->gaps, cpu_count) &&
	       checkpoint->threads <= sched_threads_identified(&reader->threads);
}

/* Says whether more events are settled than were. */
static bool try_to_settle(struct history_reader *reader)
{
	struct sched_history *history = reader->history;
	bool is_first = !reader->pending.events;

	if (!is_first && !can_settle(reader, &reader->pending))
		return false;
	reader->settled = reader->pending;
	reader->pending =
		(struct checkpoint){ history->events.last_ns, sched_events_count(&history->events),
				     history->threads.count, history->tasks.count };
	history->settled_events = reader->settled.events;
	history->settled_tasks = reader->settled.tasks;
	return !is_first;
}

struct sonde_error *sched_history_read_on(struct sched_history *history)
{
	struct history_reader *reader = history->reader;

	TRY(sched_events_forget(&history->events, history->settled_events));
	while (!reader->has_ended) {
		uint64_t count = sched_events_count(&history->events) + PART_EVENTS;

		TRY((reader->samples ? read_with_stacks : read_without_stacks)(reader, count));
		if (!reader->has_ended && try_to_settle(reader))
			return NULL;
	}
	TRY(conclude(reader));
	history_reader_free(TAKE(history->reader));
	return NULL;
}

static struct sonde_error *start_reading(struct history_reader *reader)
{
	static const struct sample_options options = { .detail = DETAIL_FUNCTIONS };

	if (!reader->history->has_stacks) {
		reader->digest_stream = (struct digest_stream){
			reader->recording,
			{ sizeof(struct sched_digest), sched_digest_records, &reader->digester },
			see_record,
			reader,
			&reader->history->quality,
		};
		return NULL;
	}
	TRY(sample_stream_new(reader->recording, &options, &reader->samples));
	sample_stream_observe(reader->samples, see_record, reader);
	return NULL;
}

struct sonde_error *sched_history_read(struct recording *recording,
				       struct sched_history_options options,
				       struct sched_history *history)
{
	struct history_reader *reader = history->reader = calloc_apart(sizeof(*reader));

	if (!reader)
		return error_no_memory();
	reader->digester = (struct sched_digester){ recording->meta, &reader->tracepoints,
						    &history->names, PTHREAD_MUTEX_INITIALIZER };
	reader->recording = recording;
	reader->history = reader->gaps.history = history;
	reader->threads = (struct sched_thread_finder){ history, &reader->digester, recording };
	reader->may_settle = options.in_parts;
	TRY_WRAP(sched_tracepoints_bind(&reader->tracepoints, recording->meta), "%s",
		 reader_name(recording->reader));
	history->has_stacks = options.with_stacks && reader->tracepoints.has_call_chains;
	history->events.spool.spare_memory_blocks = EVENTS_IN_MEMORY / SPOOL_BLOCK_ITEMS;
	TRY(vec_push(&history->stacks, (struct sched_stack){ 0 }));
	TRY(start_reading(reader));
	return sched_history_read_on(history);
}

void sched_history_free(struct sched_history *history)
{
	history_reader_free(history->reader);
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
