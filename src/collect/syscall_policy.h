/* The plan of `sonde syscalls`: the best that the user's rights on a machine allow. */
#pragma once

#include "collect/policy.h"

/* One of these is among the plan's collectors, so that a detached run is shown as it was asked. */
#define PLANNED_SYSCALL_TOTALS PLANNED_VIEW_PREFIX "system calls"
#define PLANNED_EACH_SYSCALL PLANNED_VIEW_PREFIX "each system call"

/*
 * The calls are tallied as they come, or with @keeps_each recorded one by one. Without tracepoints
 * it warns, and records time off the CPU in their place.
 */
MUST_CHECK struct sonde_error *policy_for_syscalls(struct plan *plan,
						   const struct event_wishes *wishes,
						   bool keeps_each, const struct machine *machine,
						   struct notes *notes);
