/* The signal that asks a recorder for a file. It is never passed on to the command. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define DUMP_SIGNAL SIGUSR2

/* From here on it does not end this process. A command that is spawned later is none the wiser. */
void dump_signal_survive(void);

/*
 * Call it once the command has been spawned. It blocks the signal in this thread and those that it
 * starts, so that their waits are not cut short.
 */
void dump_signal_catch(void);

/* Whether it has come since the last call. */
bool dump_signal_take(void);
