/* Hardware breakpoints as events: mem:ADDRESS[/LENGTH][:ACCESS]. */
#pragma once

#include "os/machine.h"

/* @text is what follows "mem:". */
MUST_CHECK struct sonde_error *breakpoint_parse(const struct machine *machine, const char *text,
						struct perf_event_attr *attr);
