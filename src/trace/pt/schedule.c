#include "trace/pt/schedule.h"

struct sonde_error *schedule_add(schedule_vec *schedule, const struct record *record,
				 const struct origin *origin)
{
	struct time_slice slice = { origin->time_ns, origin->pid, origin->tid, schedule->count };
	struct cursor body = record_body(record);

	if (record->type != PERF_RECORD_ITRACE_START) {
		slice.is_leaving = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	} else {
		slice.pid = cursor_u32(&body);
		slice.tid = cursor_u32(&body);
	}
	TRY(cursor_check(&body, "a context switch record"));
	return vec_push(schedule, slice);
}

static int compare_slices(const void *left, const void *right)
{
	const struct time_slice *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->position, b->position);
}

void schedule_sort(schedule_vec *schedule)
{
	vec_sort(schedule, compare_slices);
}

size_t schedule_next(const schedule_vec *schedule, uint64_t time_ns)
{
	return PARTITION_POINT(i, schedule->count, schedule->items[i].start_ns <= time_ns);
}

const struct time_slice *schedule_find(const schedule_vec *schedule, uint64_t time_ns, bool starts)
{
	size_t next = schedule_next(schedule, time_ns);

	if (!next)
		return schedule->count ? schedule->items : NULL;
	const struct time_slice *latest = &schedule->items[next - 1];

	return starts && latest->is_leaving && next < schedule->count ? latest + 1 : latest;
}
