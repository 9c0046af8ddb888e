/* Which thread ran on a CPU when. The trace itself does not say, so the records beside it must. */
#pragma once

#include "perfdata/record.h"

struct time_slice {
	uint64_t start_ns;
	int32_t pid, tid;
	uint32_t position;
	/* The thread is on its way off the CPU, and the next has yet to be reported. */
	bool is_leaving;
};

/* One CPU's. A zeroed one is empty and ready. */
typedef VEC(struct time_slice) schedule_vec;

/* Takes a PERF_RECORD_SWITCH, _SWITCH_CPU_WIDE or _ITRACE_START, in any order. */
MUST_CHECK struct sonde_error *schedule_add(schedule_vec *schedule, const struct record *record,
					    const struct origin *origin);
void schedule_sort(schedule_vec *schedule);

/* The index of the first slice that starts after @time_ns. */
size_t schedule_next(const schedule_vec *schedule, uint64_t time_ns);

/*
 * Whose trace the CPU writes at @time_ns, or null if the schedule is empty. Between a departure and
 * an arrival, the kernel turns one thread's trace off and the other's on, so that depends on
 * whether the trace @starts then.
 */
const struct time_slice *schedule_find(const schedule_vec *schedule, uint64_t time_ns, bool starts);
