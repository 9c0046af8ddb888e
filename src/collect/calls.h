/* Times the calls of some functions, and adds a record for each. See perfdata/calls.h. */
#pragma once

#include "capture/collector.h"
#include "collect/call_sites.h"
#include "os/machine.h"
#include "perfdata/calls.h"

/* For an agent's plan, by enum probe_method. It finds the sites in the plan too. */
extern const char *const calls_collector_names[3];

struct calls_options {
	const struct machine *machine;
	enum probe_method method;
	/* One of these two. It must outlive the collector. */
	struct site_finder *finder;
	const string_vec *planned;
	/* Null, or the command's first word. */
	const char *program;
	struct notes *notes;
	/* Null, or who gets each call at once, on the thread that reads the rings. */
	struct call_sink *observer;
};

/* Call it before the rings of the recording are mapped, which take all that may be locked. */
MUST_CHECK struct sonde_error *calls_new(const struct calls_options *options,
					 struct collector **collector);
