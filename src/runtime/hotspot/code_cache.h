/*
 * The names of a JVM's compiled code, read from its memory while it runs on. The map that it can
 * write itself shows one moment, and by then other methods may lie where the sampled ones were.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/record.h"

struct hotspot;

/* Yields null unless @mapping is the code of a HotSpot JVM. */
MUST_CHECK struct sonde_error *hotspot_recognise(const struct mmap_record *mapping,
						 struct hotspot **vm);
void hotspot_free(struct hotspot *vm);
DEFINE_CLEANUP(struct hotspot, hotspot_free)

/* Whether sonde can read this release's stacks. False until it has been looked at. */
bool hotspot_has_readable_stacks(const struct hotspot *vm);

/*
 * Appends a line of a perf map for each piece of code that has come since the last look. A JVM that
 * is starting or gone has none. After an error there is no use in looking again.
 */
MUST_CHECK struct sonde_error *hotspot_look(struct hotspot *vm, struct buffer *lines);
