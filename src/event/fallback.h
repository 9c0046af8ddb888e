/* Finding the nearest attribute to the wanted one that this kernel accepts from this user. */
#pragma once

#include "event/event.h"

/* Tries an attribute. Returns a descriptor or a negative errno. */
typedef int fallback_attempt(const struct perf_event_attr *attr, void *context);

/*
 * Returns what the decisive attempt did, and leaves its attribute in @attr, which starts as the
 * wanted one. @event says what may be given up.
 */
int fallback_open(const struct event *event, struct perf_event_attr *attr,
		  fallback_attempt *attempt, void *context);
