/* Dividing events among runs of a command, so that none has to share a hardware counter. */
#pragma once

#include "count/source.h"
#include "count/table.h"

/* Neighbouring events that cannot be parted: a group, with its siblings on other core types. */
struct bundle {
	size_t first;
	size_t count;
	enum {
		BUNDLE_WAITING,
		BUNDLE_IN_PASS,
		BUNDLE_DONE
	} state;
};

struct passes {
	const struct event_list *all;
	VEC(struct bundle) bundles;
	/* How many bundles that need hardware a pass may have. It falls when one had too many. */
	size_t limit;
	/* The events of the current pass. They borrow their strings. */
	struct event_list events;
};

/* @passes is zeroed. */
MUST_CHECK struct sonde_error *passes_init(struct passes *passes, const struct event_list *all);
void passes_free(struct passes *passes);

/* Makes every event wait again, and keeps what was learnt about the limit. */
void passes_restart(struct passes *passes);

bool passes_are_done(const struct passes *passes);

/* Fills @passes->events with all of the events, for a run that may be multiplexed. */
MUST_CHECK struct sonde_error *passes_take_all(struct passes *passes);

/* Fills them with as many waiting events as fit. @request's events are @passes->events. */
MUST_CHECK struct sonde_error *passes_take_fitting(struct passes *passes,
						   struct count_source *source,
						   const struct count_request *request);

/*
 * Judges the pass by its @result. If it was multiplexed and a smaller one might not be, its events
 * wait again and this returns false.
 */
bool passes_accept(struct passes *passes, const struct count_table *result);
