/*
 * How a recording holds time spent off the CPU. A wait is a sample of the same clock event as the
 * running time, whose period is its length. Its innermost frame is a made-up kernel function that
 * says what kind of wait it was, so any reader of perf.data can tell the two apart.
 */
#pragma once

#include "perfdata/meta.h"

#define WALL_CLOCK_EVENT "wall-clock"
/* While recording: the event whose samples are the stacks of threads that wait. */
#define WAIT_STACKS_EVENT "wait-stacks"

/* Decimal: 1 in a recording that has such samples. */
#define FACT_WALL_CLOCK "wall_clock"
/* Decimal: for how long the kernel held the workload back to keep a cgroup to its CPU quota. */
#define FACT_THROTTLED_TIME "throttled_ns"
#define FACT_THROTTLED_CGROUP "throttled_cgroup"

enum wait_kind {
	WAIT_BLOCKED,
	WAIT_BLOCKED_NO_STACK,
	WAIT_PREEMPTED,
	WAIT_PREEMPTED_NO_STACK,
	WAIT_KIND_COUNT
};

/* The made-up function. No kernel has code at its address. */
const char *wait_function_name(enum wait_kind kind);
uint64_t wait_function_address(enum wait_kind kind);

/* "blocked" or "preempted" for the made-up functions, and null for any other. */
const char *wait_state_of(const char *function_name);

/* The index of WAIT_STACKS_EVENT, or NO_EVENT. */
uint32_t wait_stacks_event(const struct meta *meta);
