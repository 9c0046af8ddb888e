/* Naming an attribute as perf does, for recordings that carry no names. */
#pragma once

#include <linux/perf_event.h>

#define UNKNOWN_TRACEPOINT "unknown tracepoint"

enum {
	EVENT_NAME_BYTES = 96
};

/* Writes "cycles:u", "L1-dcache-load-misses", "raw 0x1a8" or the like, and returns @name. */
const char *event_name_from_attr(const struct perf_event_attr *attr, char name[EVENT_NAME_BYTES]);
