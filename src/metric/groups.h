/*
 * Putting metrics' events into groups. The events of one formula go into one group if they fit, so
 * that they cover the same moments however the kernel multiplexes. Formulas share groups where they
 * can, so that there is little to multiplex.
 */
#pragma once

#include "base/notes.h"
#include "metric/compile.h"

enum {
	GROUP_EVENT_LIMIT = 32
};

struct event_group {
	struct core_type *core;
	/* The leader is first. */
	const struct core_event *events[GROUP_EVENT_LIMIT];
	size_t count;
	/* The leader's, once the group is in an event list. */
	size_t first_request;
};

/* Set the first two and zero the rest. */
struct event_groups {
	/* The NMI watchdog keeps a counter for its cycles. */
	bool has_watchdog;
	/* Every group is to count cycles too. */
	bool needs_cycles;
	VEC(struct event_group) list;
};

/* Sets the group of each input of @metric and of its parts. */
MUST_CHECK struct sonde_error *event_groups_place(struct event_groups *groups,
						  struct named_metric *metric, struct notes *notes);

/* Appends the groups to @events, and sets the request of each input that has been placed. */
MUST_CHECK struct sonde_error *event_groups_emit(struct event_groups *groups,
						 const struct machine *machine,
						 const named_metric_vec *compiled,
						 struct event_list *events);
