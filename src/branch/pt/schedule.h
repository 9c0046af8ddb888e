/* Which thread ran on a CPU when. The trace itself does not say, so the records beside it must. */
#pragma once

#include "perfdata/record.h"

struct time_slice {
	uint64_t start_ns;
	/* NO_PID from when a thread leaves until the next is known to come. */
	int32_t pid, tid;
	uint32_t position;
};

/* One CPU's. A zeroed one is empty and ready. */
typedef VEC(struct time_slice) schedule_vec;

/* Takes a PERF_RECORD_SWITCH, _SWITCH_CPU_WIDE or _ITRACE_START, in any order. */
MUST_CHECK struct sonde_error *schedule_add(schedule_vec *schedule, const struct record *record,
					    const struct origin *origin);
void schedule_sort(schedule_vec *schedule);

/* The index of the first slice that starts after @time_ns. */
size_t schedule_next(const schedule_vec *schedule, uint64_t time_ns);

/* The thread that runs at @time_ns, or else is about to. Null if there is none. */
const struct time_slice *schedule_find(const schedule_vec *schedule, uint64_t time_ns);
