/* The collector for time off the CPU: the stacks of threads that sleep, and what a quota costs. */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_OFF_CPU "off-cpu"

/* Closing it frees it. */
MUST_CHECK struct sonde_error *off_cpu_new(struct collector **collector);
