/* Work that begins as the command's own, and then goes on with no terminal once that has returned.
 */
#pragma once

#include "base/error.h"

/*
 * Returns in two processes. The child gets a @parent_fd. The parent gets -1, once the child has
 * called background_detach() or else has ended, with its @status.
 */
MUST_CHECK struct sonde_error *background_fork(int *parent_fd, int *status);

/* Lets the parent go, and closes all that the user's shell handed down. */
void background_detach(int parent_fd);
