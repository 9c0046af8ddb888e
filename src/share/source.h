/* Readings from a leader's counters, for `sonde stat --shared`. */
#pragma once

#include "share/tracker.h"

/* It starts with tracker_connect(), and holds a struct workload. */
MUST_CHECK struct sonde_error *shared_source_new(const struct tracker_options *options,
						 const struct count_request *request,
						 bool takes_all_events,
						 struct count_source **source);
