/*
 * How a recording holds time spent off the CPU. A wait is a sample of the same clock event as the
 * running time, whose period is its length. It is stamped at its end, and its innermost frame
 * is a marker that says what kind of wait it was. Its raw data are those of perfdata/wait_cause.h.
 */
#pragma once

#include "perfdata/meta.h"

#define WALL_CLOCK_EVENT "wall-clock"
/* While recording: the event whose samples are the stacks of threads that wait. */
#define WAIT_STACKS_EVENT "wait-stacks"
/* These may follow it. Their samples too are used up while recording. */
#define WAIT_WAKER_EVENT "sched:sched_waking"
#define LOCK_BEGIN_EVENT "lock:contention_begin"

/* Decimal: 1 in a recording that has such samples. */
#define FACT_WALL_CLOCK "wall_clock"
/* Decimal: for how long the kernel held the workload back to keep a cgroup to its CPU quota. */
#define FACT_THROTTLED_TIME "throttled_ns"
#define FACT_THROTTLED_CGROUP "throttled_cgroup"

/* The index of WAIT_STACKS_EVENT, or NO_EVENT. */
uint32_t wait_stacks_event(const struct meta *meta);
