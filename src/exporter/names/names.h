/*
 * The names that a cgroup's path does not hold: a pod's, a container's, a guest's UUID, and whose a
 * Slurm job is. They come from the node's own files and processes, and no server is asked.
 */
#pragma once

#include "exporter/names/user_names.h"

enum names_status {
	/* There are no more to be had. */
	NAMES_COMPLETE,
	/* Some are missing, and nothing says that they will come. */
	NAMES_MISSING,
	/* Its manager is about to give them, as a rule within a second. */
	NAMES_COMING,
	/* It gets them when its work starts, which may take long. */
	NAMES_NOT_DUE,
};

struct names_request {
	const struct machine *machine;
	/* Where the hierarchy is mounted, and the cgroup's path below that. */
	const char *root, *path;
	struct user_names *users;
};

/*
 * Adds what it finds to @identity, which is from identity_from_path(). It takes
 * no name away, so it can be called until @status is NAMES_COMPLETE. An error says why some are
 * missing; the other names, and @status, hold all the same.
 */
MUST_CHECK struct sonde_error *names_find(const struct names_request *request,
					  struct identity *identity, enum names_status *status);
