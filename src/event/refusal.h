/* Why the kernel said no, and what to do about it. */
#pragma once

#include "event/event.h"
#include "event/scope.h"

/* Explains the @errnum with which perf_event_open refused @event at @place. */
MAKES_ERROR struct sonde_error *refusal_explain(const struct machine *machine,
						const struct event *event,
						const struct place *place, bool in_group,
						int errnum);

/* Explains the @errnum with which mmap refused rings of @total_bytes: `ulimit -l` and its kin. */
MAKES_ERROR struct sonde_error *refusal_explain_ring(const struct machine *machine,
						     uint64_t total_bytes, int errnum);

/* For an event whose filter the kernel has refused with @errnum. */
MUST_CHECK struct sonde_error *refusal_explain_filter(const struct machine *machine,
						      const struct event *event, int errnum);
