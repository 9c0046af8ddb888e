/* Finding cgroups in the hierarchy that perf events follow. */
#pragma once

#include "os/machine.h"

/* The mount of version 1's perf_event controller if there is one, and otherwise of version 2. */
MUST_CHECK struct sonde_error *cgroup_find_root(const struct machine *machine, struct buffer *root);

/* Appends the folder of @name, which is a path below @root, or a full path that starts with it. */
void cgroup_path(const char *root, const char *name, struct buffer *path);

/* Opens that folder. */
MUST_CHECK struct sonde_error *cgroup_open(const char *root, const char *name, int *fd);
