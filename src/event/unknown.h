/* What to say about a name that is no event. */
#pragma once

#include "event/syntax.h"

/* Gives the nearest names, or the reason why names of that kind cannot be looked up. */
MAKES_ERROR struct sonde_error *unknown_event_explain(const struct machine *machine,
						      const struct event_syntax *syntax);
