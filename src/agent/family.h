/* The agent's process group, which holds it and its command, and all else that descends from it. */
#pragma once

#include "base/error.h"

/* Comes before the others, which would else reach the ssh server or the user's shell. */
MUST_CHECK struct sonde_error *family_found(void);

/* As a terminal sends Ctrl-C. */
void family_signal(int signal);

/* Ends every descendant, at first with SIGTERM, and then this process. */
__attribute__((noreturn)) void family_end(void);
