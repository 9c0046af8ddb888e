/* Which events each kind of recording takes on a machine, and what else its plan then needs. */
#pragma once

#include "capture/sampling.h"
#include "collect/plan.h"
#include "event/memory.h"

/* Zeroed, these are the defaults. */
struct event_wishes {
	/* As the user wrote them. */
	string_vec names;
	struct sampling_options sampling;
	bool data_addresses;
	bool weights;
	/* What was not sampled is known only at the end, which is no use to a view over time. */
	bool no_accounting;
};

/* Adds the events of @wishes, or the default one if there is none at all. @plan has its scope. */
MUST_CHECK struct sonde_error *policy_for_profile(struct plan *plan,
						  const struct event_wishes *wishes,
						  const struct machine *machine,
						  struct notes *notes);

/* The scheduler's tracepoints, and then those of @wishes. */
MUST_CHECK struct sonde_error *policy_for_scheduler(struct plan *plan,
						    const struct event_wishes *wishes,
						    const struct machine *machine,
						    struct notes *notes);

/* Unless @wishes names events, those with which the CPU samples loads and stores. */
MUST_CHECK struct sonde_error *policy_for_memory(struct plan *plan,
						 const struct event_wishes *wishes,
						 const struct memory_event_options *memory,
						 const struct machine *machine,
						 struct notes *notes);
