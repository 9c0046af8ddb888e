#include "views/sched/events.h"

struct sonde_error *sched_events_add(struct sched_events *events, const struct sched_event *added,
				     size_t count)
{
	if (unlikely(!events->spool.count))
		events->first_ns = added->time_ns;
	if (unlikely(added->time_ns < events->last_ns))
		TRY(vec_push(&events->descents, events->spool.count));
	events->last_ns = added[count - 1].time_ns;
	return spool_append_many(&events->file, &events->spool, added, sizeof(*added), count);
}

struct sonde_error *sched_events_forget(struct sched_events *events, uint64_t end)
{
	events->start = end;
	return spool_forget(&events->spool, end);
}

/* Where the ascending run with this number starts. */
static uint64_t run_start(const struct sched_events *events, size_t run)
{
	if (run > events->descents.count)
		return events->spool.count;
	return run ? events->descents.items[run - 1] : events->start;
}

/* Halves the number of ascending runs. */
static struct sonde_error *merge_pairs(const struct sched_events *events,
				       struct sched_events *merged)
{
	CLEANUP(spool_reader_free) struct spool_reader left = { 0 };
	CLEANUP(spool_reader_free) struct spool_reader right = { 0 };

	for (size_t run = 0; run <= events->descents.count; run += 2) {
		uint64_t middle = run_start(events, run + 1), end = run_start(events, run + 2);

		left.index = run_start(events, run);
		right.index = middle;
		for (;;) {
			const struct sched_event *a =
				left.index < middle ? sched_events_peek(events, &left) : NULL;
			const struct sched_event *b =
				right.index < end ? sched_events_peek(events, &right) : NULL;
			bool takes_left = a && (!b || a->time_ns <= b->time_ns);

			TRY(error_first(TAKE(left.error), TAKE(right.error)));
			if (!a && !b)
				break;
			TRY(sched_events_add(merged, takes_left ? a : b, 1));
			(takes_left ? &left : &right)->index++;
		}
	}
	return NULL;
}

/* A busy machine with many CPUs writes more in a round than the queue that sorts records holds. */
struct sonde_error *sched_events_sort(struct sched_events *events)
{
	while (events->descents.count) {
		CLEANUP(sched_events_free) struct sched_events unsorted = TAKE(*events);

		TRY(merge_pairs(&unsorted, events));
		events->first_ns = MIN(events->first_ns, unsorted.first_ns);
	}
	return NULL;
}

void sched_events_free(struct sched_events *events)
{
	spool_free(&events->spool);
	spool_file_close(&events->file);
	vec_free(&events->descents);
}
