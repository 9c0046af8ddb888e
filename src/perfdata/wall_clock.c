#include "perfdata/wall_clock.h"

#include "base/text.h"
#include "perfdata/record.h"

static const char blocked[] = "blocked", preempted[] = "preempted";

static const struct {
	const char *name, *state;
} functions[WAIT_KIND_COUNT] = {
	[WAIT_BLOCKED] = { "[blocked]", blocked },
	[WAIT_BLOCKED_NO_STACK] = { "[blocked, stack unknown]", blocked },
	[WAIT_PREEMPTED] = { "[preempted]", preempted },
	[WAIT_PREEMPTED_NO_STACK] = { "[preempted, stack unknown]", preempted },
};

const char *wait_function_name(enum wait_kind kind)
{
	return functions[kind].name;
}

uint64_t wait_function_address(enum wait_kind kind)
{
	return 0x10 * ((uint64_t)kind + 1);
}

const char *wait_state_of(const char *function_name)
{
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (strcmp(function_name, functions[i].name) == 0)
			return functions[i].state;
	return NULL;
}

uint32_t wait_stacks_event(const struct meta *meta)
{
	vec_for_each (event, &meta->events)
		if (event->name && text_starts_with(event->name, WAIT_STACKS_EVENT))
			return event - meta->events.items;
	return NO_EVENT;
}
