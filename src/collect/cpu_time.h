/* The collector of each thread's exact CPU time, against which the samples are checked. */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_CPU_TIME "cpu-time"

/* For a command or for running tasks. Closing it frees it. */
MUST_CHECK struct sonde_error *cpu_time_new(struct collector **collector);
