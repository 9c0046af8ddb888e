/* What a cgroup is, going by its path: whose it is, and what its manager calls it. */
#pragma once

#include <limits.h>

#include "os/machine.h"

enum manager {
	MANAGER_SLURM,
	MANAGER_K8S,
	MANAGER_LIBVIRT,
	MANAGER_DOCKER,
	MANAGER_PODMAN,
	MANAGER_SYSTEMD,
	/* Of a cgroup that only a glob has chosen. */
	MANAGER_NONE,
};

/* Ends with null. */
extern const char *const manager_names[];

struct identity {
	enum manager manager;
	/* "job", "pod", "container", "guest", "service" or "cgroup". */
	const char *kind;
	/* Each is empty where it does not apply. */
	char id[NAME_MAX + 1];
	char guest_name[NAME_MAX + 1];
	char pod_uid[NAME_MAX + 1];
};

/* A guest's ID is its name, until identity_find_uuid() succeeds. */
void identity_from_path(const char *path, struct identity *identity);

/* Looks a guest up in libvirt's files. */
MUST_CHECK struct sonde_error *identity_find_uuid(struct identity *identity,
						  const struct machine *machine);
