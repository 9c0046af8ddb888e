/*
 * Noticing calls of a function in processes that already run, by the CPU's own breakpoints. They
 * are perf events, so no thread is stopped, no code is changed, and nothing outlives sonde.
 */
#pragma once

#include "capture/capture.h"
#include "trace/entry_finder.h"

struct trigger_hit {
	uint64_t time_ns;
	int32_t pid, tid;
};
typedef VEC(struct trigger_hit) trigger_hit_vec;

struct hardware_trigger;

/*
 * The arguments must outlive the trigger. Hits are on the clock of @capture's events, and make its
 * workload's descriptor readable. It is SONDE_ERROR_UNSUPPORTED if the kernel refuses.
 */
MUST_CHECK struct sonde_error *hardware_trigger_new(struct entry_finder *finder,
						    const struct capture_options *capture,
						    struct hardware_trigger **trigger);
void hardware_trigger_free(struct hardware_trigger *trigger);
DEFINE_CLEANUP(struct hardware_trigger, hardware_trigger_free)

/* Takes any of the capture's records, to set breakpoints in code that is mapped later. */
MUST_CHECK struct sonde_error *hardware_trigger_follow(struct hardware_trigger *trigger,
						       const struct record *record);

/* Yields the calls that are new, in order of time. */
MUST_CHECK struct sonde_error *hardware_trigger_read(struct hardware_trigger *trigger,
						     trigger_hit_vec *hits);
