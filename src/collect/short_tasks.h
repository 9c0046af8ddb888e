/*
 * The collector that samples faster while tasks are short. A task's first sample comes only after a
 * whole period, so one that lives for less is never seen.
 */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_SHORT_TASKS "short-tasks"

/* For one inherited event with a frequency. Closing it frees it. */
MUST_CHECK struct sonde_error *short_tasks_new(struct collector **collector);
