#include "perfdata/wall_clock.h"

#include "base/text.h"
#include "perfdata/record.h"

uint32_t wait_stacks_event(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->name && text_starts_with(event->name, WAIT_STACKS_EVENT))
			return event - meta->events.items;
	return NO_EVENT;
}
