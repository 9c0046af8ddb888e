/* The events that are exported, and the names of their metrics. */
#pragma once

#include "base/notes.h"
#include "exporter/ceems.h"

struct exported_event {
	const char *name;
	/* "sonde_perf_NAME_total". */
	const char *metric;
	/* Null if CEEMS has none for it, or an earlier event has taken that. */
	const char *ceems_metric;
	bool is_clock;
	/* Set by exported_events_probe(). */
	bool supported;
};

/* A zeroed one is empty and ready. */
struct exported_events {
	struct event_list list;
	/* One for each of the list's requests. */
	VEC(struct exported_event) requests;
};

/* @typed are lists in the syntax of -e. With neither those nor CEEMS's, it takes the defaults. */
MUST_CHECK struct sonde_error *
exported_events_choose(struct exported_events *events, const struct machine *machine,
		       const string_vec *typed, const struct ceems_choice ceems[CEEMS_FAMILIES]);

/* Tries them on the root cgroup, or else on this thread. It is an error if none can be counted. */
MUST_CHECK struct sonde_error *exported_events_probe(struct exported_events *events,
						     const struct machine *machine, bool on_cgroup,
						     struct notes *notes);

void exported_events_free(struct exported_events *events);
