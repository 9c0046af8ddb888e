/*
 * A tracer that is stopped freezes its tracees, and one that is killed leaves them to die of its
 * breakpoints. So the process that the user started only stands in front: a child does the tracing,
 * out of the terminal's reach, and lets go in good order if the one in front dies.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

/* What the child gets when the process in front has died. */
#define SHIELD_LOST_SIGNAL SIGRTMAX

/*
 * Returns in the child. The parent passes on requests to stop, and ends as the child does. Call it
 * before any thread is started. A request is queued with the process group that it reached, or 0.
 */
MUST_CHECK struct sonde_error *shield_raise(void);

/* Takes the child out of the user's job, once any command has been spawned into that. */
void shield_leave_job(void);

/* Such a signal has gone to the whole foreground process group. */
static inline bool signal_is_from_terminal(int signal, int code)
{
	return signal == SIGINT && code == SI_KERNEL;
}
