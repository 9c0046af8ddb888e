/* The events that are exported, and the names of their metrics. */
#pragma once

#include "base/notes.h"
#include "exporter/ceems.h"
#include "metric/set.h"

struct exported_event {
	const char *name;
	/* "sonde_perf_NAME_total". Null for one that is counted only for a formula. */
	const char *metric;
	/* Null if CEEMS has none for it, or an earlier event has taken that. */
	const char *ceems_metric;
	bool is_clock;
	/* These are set by exported_events_probe(). */
	bool supported;
	/* Its first event's, before opening could change it. A leader knows it by that. */
	struct perf_event_attr asked;
};

/* A zeroed one is empty and ready. It must not move once events are chosen. */
struct exported_events {
	struct event_list list;
	/* One for each of the list's requests. */
	VEC(struct exported_event) requests;
	struct metric_set metrics;
};

/* @typed are lists in the syntax of -e. With nothing else asked for, it takes the defaults. */
MUST_CHECK struct sonde_error *
exported_events_choose(struct exported_events *events, const struct machine *machine,
		       const string_vec *typed, const struct ceems_choice ceems[CEEMS_FAMILIES],
		       const struct metric_request *metrics);

/* Tries them on the root cgroup, or else on this thread. It is an error if none can be counted. */
MUST_CHECK struct sonde_error *exported_events_probe(struct exported_events *events,
						     const struct machine *machine, bool on_cgroup,
						     struct notes *notes);

void exported_events_free(struct exported_events *events);
