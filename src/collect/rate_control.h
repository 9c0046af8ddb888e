/*
 * The collector that adapts the default rate. It samples faster while tasks are short: a task's
 * first sample comes only after a whole period, so one that lives for less is never seen. It
 * samples slower while each sample wakes a reader of Python's frames, which makes it dear, and
 * while so many CPUs are busy that the recorder would not keep up.
 */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_RATE_CONTROL "rate-control"

/* What the plan knows of a sample's cost. */
enum sample_cost {
	SAMPLES_CHEAP,
	SAMPLES_MAY_TURN_DEAR,
	/* The event's own rate allows for that. */
	SAMPLES_DEAR,
};

/* For one inherited event with a frequency. Closing it frees it. */
MUST_CHECK struct sonde_error *rate_control_new(enum sample_cost cost,
						struct collector **collector);
