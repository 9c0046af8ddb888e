/* A shell command that is no part of what is measured. */
#pragma once

#include "base/error.h"

/* Runs @command to its end. It is an error if that fails. */
MUST_CHECK struct sonde_error *shell_run(const char *command);
