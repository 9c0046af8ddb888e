/* What a plan for time off the CPU needs beyond stacks, to tell what each wait was for. */
#pragma once

#include "event/event.h"

/*
 * @events are the clock and WAIT_STACKS_EVENT, with finished attributes. Gives them room for
 * causes, and adds WAIT_WAKER_EVENT and LOCK_BEGIN_EVENT where @machine has and allows them.
 */
MUST_CHECK struct sonde_error *wait_events_add(struct event_list *events,
					       const struct machine *machine);
