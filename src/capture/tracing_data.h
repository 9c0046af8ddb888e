/* The formats of the recorded tracepoints, in the layout that perf shares with trace-cmd. */
#pragma once

#include "os/machine.h"
#include "perfdata/meta.h"

/* Sets @meta's tracing data, if there are tracepoints among its events. */
MUST_CHECK struct sonde_error *tracing_data_collect(const struct machine *machine,
						    struct meta *meta);
