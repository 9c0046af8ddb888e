/* What `sonde trace` adds to a recording: snapshots of Intel PT, and a trigger that ends it. */
#pragma once

#include "capture/capture.h"
#include "capture/pt_rings.h"
#include "perfdata/calls.h"
#include "trace/hardware_trigger.h"
#include "trace/trigger.h"

struct watch_options {
	/* The events are those of pt_choose_events(). */
	bool takes_snapshots;
	/* A power of two, or 0 to have it chosen. */
	size_t ring_bytes;
	/* Null, or the function at which to take a snapshot, and how often. It takes a shield. */
	const char *trigger;
	unsigned int hit_count;
	/* If not 0, a hit is the end of a call that took this long. That takes no shield. */
	uint64_t slower_than_ns;
};

struct watch {
	struct collector collector;
	struct watch_options options;
	unsigned int hits;
	/* With a limit, whoever times the trigger's calls gives them to this. */
	struct call_sink timed_calls;

	/* The rest is private. */
	VEC(struct timed_call) slow_calls;
	const struct capture_options *capture;
	struct pt_rings rings;
	struct entry_finder finder;
	/* While the trigger is armed and has no limit, one of these two is set. */
	struct hardware_trigger *hardware;
	struct tracer *tracer;
	struct trigger trigger;
};

/* Closing its collector releases all that it holds. */
struct watch watch_make(const struct watch_options *options);
