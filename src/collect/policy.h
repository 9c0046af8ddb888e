/* Which events each kind of recording takes on a machine, and what else its plan then needs. */
#pragma once

#include "capture/sampling.h"
#include "collect/plan.h"
#include "event/filter.h"
#include "event/memory.h"

/* Zeroed, these are the defaults. */
struct event_wishes {
	/* As the user wrote them. */
	string_vec names;
	event_filter_vec filters;
	struct sampling_options sampling;
	bool data_addresses;
	bool weights;
	/* Their command lines and cgroups. */
	bool describes_processes;
	/* For the events that do not say. */
	bool user_only, kernel_only;
	/* A rate that the kernel does not allow is an error, and is not lowered. */
	bool strict_frequency;
	/* What was not sampled is known only at the end, which is no use to a view over time. */
	bool no_accounting;
	/* With time off the CPU: do not find out what each wait is for. */
	bool no_wait_causes;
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
