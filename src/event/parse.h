/* From event names in perf's syntax to attributes. docs/events.md has the syntax. */
#pragma once

#include "base/notes.h"
#include "event/event.h"

/*
 * Appends the events in @text, such as "{cycles,instructions}:u,sched:sched_switch". A generic
 * event is accepted whether or not @machine has it; opening finds that out. After an error the list
 * is as it was.
 */
MUST_CHECK struct sonde_error *event_list_parse(struct event_list *list,
						const struct machine *machine, const char *text);

/* Appends what is sampled by default: cycles, or else cpu-clock, with a line in @notes. */
MUST_CHECK struct sonde_error *
event_list_add_default(struct event_list *list, const struct machine *machine, struct notes *notes);

/* For events that are to be sampled: makes cycles cpu-clock in the same way, if it has to. */
MUST_CHECK struct sonde_error *
event_list_fall_back(struct event_list *list, const struct machine *machine, struct notes *notes);
