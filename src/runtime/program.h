/* What can be told of a runtime before anything is recorded. A wrapper hides it. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

/* Whether @name, found on the PATH, is CPython or a script whose first line leads there. */
bool command_is_python(const char *name);

bool process_is_python(pid_t pid);
