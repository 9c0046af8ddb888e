/* What a set of raw readings stands for. Plain data, so that it can come from another machine. */
#pragma once

#include "event/event.h"
#include "event/scope.h"

/* There is a reading for each event at each place. It stays zero where the event is not open. */
struct count_layout {
	/* As they are after opening: with their final names, and marked if unsupported. */
	const struct event_list *events;
	const struct place *places;
	size_t place_count;
	/* One for each place, or null. */
	const char *const *thread_names;
	/* Needed only if an event is tied to a core type. */
	struct cpu_set online_cpus;
};

static inline size_t count_layout_size(const struct count_layout *layout)
{
	return layout->events->events.count * layout->place_count;
}

static inline size_t count_layout_index(const struct count_layout *layout, size_t event_index,
					size_t place_index)
{
	return place_index * layout->events->events.count + event_index;
}
