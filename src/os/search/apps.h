/* The processes of an Android app. */
#pragma once

#include <sys/types.h>

#include "os/machine.h"

/*
 * Whether the process, whose command line starts with the word @name, is called "@package" or
 * "@package:NAME", as simpleperf asks, and belongs to a user whom the asking one may measure.
 */
bool apps_includes(const struct machine *machine, const char *package, pid_t pid, const char *name);
