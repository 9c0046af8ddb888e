/*
 * Keeps sonde out of a trace of the whole system. Each write of a sample would otherwise cause more
 * samples, as would each step of the process that carries an agent's data to its host.
 */
#pragma once

#include "event/event.h"
#include "event/scope.h"

/* Sets the own_filter of @list's tracepoints, if @scope is system-wide. */
MUST_CHECK struct sonde_error *own_activity_exclude(struct event_list *list,
						    const struct scope *scope);

/* The ancestor that takes what this process writes to its standard output, such as sshd; or 0. */
pid_t own_activity_find_carrier(void);

/* Whether tracepoints give threads the IDs that this process knows them by. */
bool own_activity_has_kernel_ids(void);
