/* The checks of the self-test. */
#pragma once

#include <math.h>

#include "selftest/self_test.h"

/* An error is the finding too: absent if it says that the machine or the user lacks something. */
typedef struct sonde_error *self_check(const struct target *target, struct finding *finding);

self_check check_software_counting, check_counting, check_multiplexing, check_register_reads;
self_check check_clock_sampling, check_overflow_sampling, check_precise_events;
self_check check_branch_stacks, check_memory_samples;
self_check check_intel_pt, check_topdown;

/* SONDE_ERROR_UNSUPPORTED if an event of ours never gets a hardware counter. */
MUST_CHECK struct sonde_error *counter_require_free(void);

/* Returns null, for the check to return. */
PRINTF_LIKE(3, 4)
struct sonde_error *finding_judge(struct finding *finding, bool is_right, const char *format, ...);

static inline double percent_off(double measured, double known)
{
	return 100 * (measured - known) / known;
}

static inline bool is_within(double measured, double known, double percent)
{
	return fabs(percent_off(measured, known)) <= percent;
}
