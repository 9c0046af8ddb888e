/* The flags that choose calls to time. */
#pragma once

#include "cli/command.h"
#include "trace/call_timing.h"

/* Zeroed, nothing is timed. */
struct call_flags {
	struct call_timing_options timing;
	uint64_t slower_than_ns;
};

/* By enum probe_method. */
extern const char *const probe_method_names[];

extern const struct flag call_flags[];
