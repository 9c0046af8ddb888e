/* The calls that were kept, as spans on their threads. */
#include "views/calls/output/writers.h"
#include "views/timeline/output/writers.h"

/* Ends the open calls that are over by @time_ns. @ends has theirs, outermost first. */
static struct sonde_error *close_calls(struct timeline *timeline, struct track *track,
				       u64_vec *ends, uint64_t time_ns)
{
	while (ends->count && *vec_last(ends) <= time_ns)
		TRY(timeline_end(timeline, track, ends->items[--ends->count]));
	return NULL;
}

struct sonde_error *calls_write_perfetto(const struct call_report *report, FILE *stream)
{
	CLEANUP(timeline_free) struct timeline timeline = { .source = "timed calls" };
	CLEANUP(vec_free) u64_vec ends = { 0 };
	struct track *track = NULL;
	uint32_t label;

	vec_for_each (kept, &report->kept) {
		const struct timed_call *call = &kept->call;
		bool is_new_thread = !track || track->tid != call->tid;

		if (report->options.slower_than_ns && !kept->is_slow)
			continue;
		TRY(close_calls(&timeline, track, &ends,
				is_new_thread ? UINT64_MAX : call->start_ns));
		if (is_new_thread)
			TRY(timeline_add_track(&timeline, TRACK_THREAD, call->pid, call->tid,
					       kept->comm, &track));
		TRY(timeline_label_named(&timeline, report->functions.items[call->function].name,
					 &label));
		TRY(timeline_begin(&timeline, track, label, call->start_ns, false));
		TRY(vec_push(&ends, call->start_ns + call->duration_ns));
	}
	TRY(close_calls(&timeline, track, &ends, UINT64_MAX));
	TRY(timeline_finish(&timeline, NULL));
	return timeline_write_perfetto(&timeline, stream);
}
