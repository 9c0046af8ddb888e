/* Choosing the events that sample a machine's loads and stores. */
#pragma once

#include "base/notes.h"
#include "os/machine.h"

struct memory_event_options {
	/* Where the CPU can do so, it samples only loads that take at least this long. */
	unsigned int min_load_cycles;
	/* "u", "k" or "". */
	const char *levels;
};

/* Appends a list for event_list_parse(). The error says what @machine lacks. */
MUST_CHECK struct sonde_error *memory_events_choose(const struct machine *machine,
						    const struct memory_event_options *options,
						    struct notes *notes, struct buffer *events);
