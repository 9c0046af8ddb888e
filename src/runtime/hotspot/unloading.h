/*
 * Whether a JVM may have freed classes or code. What a thread is running survives the collection
 * that is under way, so it can go only with one that starts later, and not with a young one.
 */
#pragma once

#include "runtime/hotspot/layout.h"

enum {
	UNLOADING_COUNTERS = 2
};

/* A zeroed one is ready. */
struct unloading_watch {
	/* Where the JVM counts the collections that are not young ones. 0 until it is found. */
	uint64_t counters[UNLOADING_COUNTERS];
	/* How far its list of counters has been searched. */
	uint32_t searched_count, searched_bytes;

	uint64_t collections;
	/* No such collection has started between this time and the last look. */
	uint64_t quiet_since_ns;
};

/* False if the JVM cannot be read, which changes nothing. */
bool unloading_watch_look(struct unloading_watch *watch, const struct hotspot_layout *layout);
