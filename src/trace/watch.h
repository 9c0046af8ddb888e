/* What `sonde trace` adds to a recording: snapshots of Intel PT, and a trigger that ends it. */
#pragma once

#include "capture/capture.h"
#include "capture/pt_rings.h"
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
};

struct watch {
	struct collector collector;
	struct watch_options options;
	unsigned int hits;

	/* The rest is private. */
	const struct capture_options *capture;
	struct pt_rings rings;
	struct entry_finder finder;
	/* While the trigger is armed, one of these two is set. */
	struct hardware_trigger *hardware;
	struct tracer *tracer;
	struct trigger trigger;
};

/* Closing its collector releases all that it holds. */
struct watch watch_make(const struct watch_options *options);
