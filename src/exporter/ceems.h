/* What CEEMS calls the events of its perf collector, in its flags and in its metrics. */
#pragma once

#include "event/event.h"

enum ceems_family {
	CEEMS_HARDWARE,
	CEEMS_SOFTWARE,
	CEEMS_CACHE,
	CEEMS_FAMILIES
};

/* The flags for one family. Single profilers narrow it down. */
struct ceems_choice {
	bool enabled;
	/* As typed: each has one name, or several with commas between. */
	string_vec profilers;
};

/* Appends sonde's names for the chosen events. */
MUST_CHECK struct sonde_error *ceems_choose_events(enum ceems_family family,
						   const struct ceems_choice *choice,
						   string_vec *events);

/* Such as "ceems_perf_cpucycles_total", or null if CEEMS lacks the event. */
const char *ceems_metric(const struct event *event);
