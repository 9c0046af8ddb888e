/* The letters after an event: the u of cycles:u. */
#pragma once

#include "event/event.h"

bool modifiers_are_known(const char *letters);

/* Whether they choose among user space, the kernel and the hypervisor. */
bool modifiers_choose_levels(const char *letters);

/* Call once for each event, even with no letters, because this also sets the defaults. */
MUST_CHECK struct sonde_error *modifiers_apply(const char *letters, struct event *event);

/* Confines the events that have no u, k or h of their own to user space, or to the kernel. */
MUST_CHECK struct sonde_error *event_list_confine(struct event_list *list, bool user_only,
						  bool kernel_only);
