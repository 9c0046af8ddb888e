/* The letters after an event: the u of cycles:u. */
#pragma once

#include "event/event.h"

bool modifiers_are_known(const char *letters);

/* Whether they choose among user space, the kernel and the hypervisor. */
bool modifiers_choose_levels(const char *letters);

/* Call once for each event, even with no letters, because this also sets the defaults. */
MUST_CHECK struct sonde_error *modifiers_apply(const char *letters, struct event *event);
