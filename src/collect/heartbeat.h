/*
 * Lets a recorder see time pass while the workload sleeps, on the events' own clock and in order
 * with their records. A quiet device can then be told from a slow connection.
 */
#pragma once

#include "capture/collector.h"

#define COLLECTOR_HEARTBEAT "heartbeat"

/* It has only an origin, and no file holds it. The number is far past the kernel's own. */
enum {
	RECORD_HEARTBEAT = RECORD_FIRST_USER_TYPE - 1
};

MUST_CHECK struct sonde_error *heartbeat_new(struct collector **collector);
