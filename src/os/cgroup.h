/* Finding cgroups in the hierarchy that perf events follow. */
#pragma once

#include "base/intern.h"
#include "os/machine.h"

/* The mount of version 1's perf_event controller if there is one, and otherwise of version 2. */
MUST_CHECK struct sonde_error *cgroup_find_root(const struct machine *machine, struct buffer *root);

/* Appends the folder of @name, which is a path below @root, or a full path that starts with it. */
void cgroup_path(const char *root, const char *name, struct buffer *path);

/* The path in that hierarchy, from the content of /proc/PID/cgroup. Empty if there is none. */
struct slice cgroup_of_process(const char *lines);

/* The number by which samples know the cgroup in @folder. False if there is none. */
bool cgroup_read_id(const char *folder, uint64_t *id);

typedef struct sonde_error *cgroup_taker(void *context, uint64_t id, const char *path);

/* Yields each cgroup that can be seen, parents first, with its path below @root. */
MUST_CHECK struct sonde_error *cgroup_walk(const char *root, cgroup_taker *take, void *context);

/* Opens the folder of @name. */
MUST_CHECK struct sonde_error *cgroup_open(const char *root, const char *name, int *fd);
