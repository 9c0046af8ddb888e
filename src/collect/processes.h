/*
 * Adds the command line and the cgroup of each process, as in perfdata/process_fact.h. If samples
 * carry the IDs of cgroups, it also names those that were there before the recording.
 */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_PROCESSES "processes"

MUST_CHECK struct sonde_error *processes_new(struct collector **collector);
