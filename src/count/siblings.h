/* One raw reading for an event that has a sibling for each core type. */
#pragma once

#include <sonde/reading.h>

#include "event/event.h"

/* @readings has one for each of @list, at one place. Siblings are all enabled, and run in turn. */
static inline struct sonde_reading reading_of_request(const struct event_list *list,
						      const struct sonde_reading *readings,
						      size_t request)
{
	struct sonde_reading sum = { 0 };

	for (size_t i = 0; i < list->events.count; i++) {
		if (list->events.items[i].request != request)
			continue;
		sum.count += readings[i].count;
		sum.running_ns += readings[i].running_ns;
		sum.enabled_ns = MAX(sum.enabled_ns, readings[i].enabled_ns);
	}
	sum.enabled_ns = MAX(sum.enabled_ns, sum.running_ns);
	return sum;
}
