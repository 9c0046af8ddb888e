/* The metrics that were asked for on one machine, and the events that they are made of. */
#pragma once

#include "metric/groups.h"

struct metric_request {
	/* Lists of metrics and of their groups, with commas between. */
	string_vec names;
	/* Levels 1 and 2, or level 1 alone, of the top-down tree. */
	unsigned int topdown_levels;
	/* Every result will cover all that runs on whole cores. */
	bool covers_cores;
	struct notes *notes;
};

struct chosen_metric {
	struct named_metric *metric;
	/* Null unless it was chosen as a part of the top-down tree. */
	const struct topdown_node *node;
};

/* A zeroed one is empty. It must not move once it is open. */
struct metric_set {
	/* In the order in which they are shown. */
	VEC(struct chosen_metric) chosen;
	/* Their events are the requests from this one on. */
	size_t first_request;
	bool has_topdown;

	struct core_types cores;
	named_metric_vec compiled;
	struct event_groups groups;
};

static inline bool metric_request_is_empty(const struct metric_request *request)
{
	return !request->names.count && !request->topdown_levels;
}

/*
 * Appends the metrics' events to @events, in groups. Nothing may be added to the list afterwards.
 * UNSUPPORTED says why the machine cannot have them, and USAGE that a name is unknown.
 */
MUST_CHECK struct sonde_error *metric_set_open(struct metric_set *set,
					       const struct machine *machine,
					       const struct metric_request *request,
					       struct event_list *events);

void metric_set_free(struct metric_set *set);

static inline bool metric_set_is_hybrid(const struct metric_set *set)
{
	return pmu_table_is_hybrid(&set->cores.pmus);
}
