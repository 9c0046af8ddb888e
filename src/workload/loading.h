/*
 * Holding a command while its program and libraries are mapped, before any of their code has run.
 * That takes ptrace, for those few milliseconds alone. If sonde dies meanwhile, the command goes
 * on.
 */
#pragma once

#include "workload/workload.h"

/* Call it before the command is released. False if it cannot be held, or would lose privileges. */
bool loading_hold(struct workload *workload, const char *program);

/*
 * Is called whenever there may be new code, and once that is relocated. It may set @is_done, to let
 * the command go at once, or clear it, to be called again at the next system call.
 */
typedef struct sonde_error *loading_observer(void *context, pid_t pid, bool *is_done);

/* Call it once the command is released. It returns when that is no longer traced. */
MUST_CHECK struct sonde_error *loading_follow(struct workload *workload, loading_observer *observer,
					      void *context);
