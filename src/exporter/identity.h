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

typedef char name_text[NAME_MAX + 1];

struct identity {
	enum manager manager;
	/* "job", "step", "pod", "container", "guest", "service" or "cgroup". */
	const char *kind;
	/* Each is empty where it does not apply. A step has the ID of its job. */
	name_text id, guest_name, pod_uid, step;
	/* These are for names_find(), of exporter/names/names.h. */
	name_text namespace, pod, container, user, account;
};

struct identity_label {
	const char *name, *value;
};

enum {
	IDENTITY_LABEL_LIMIT = 12
};

/*
 * Lists the labels that are not empty, starting with "cgroup", which is @path, and returns how many
 * there are. The values point into @path and @identity.
 */
size_t identity_labels(const struct identity *identity, const char *path,
		       struct identity_label labels[IDENTITY_LABEL_LIMIT]);

/* A guest's ID is its name, and a Slurm job's may be its SLUID, until names_find() knows better. */
void identity_from_path(const char *path, struct identity *identity);

/* For Slurm: whether the ID is the job's number. */
bool identity_has_job_number(const struct identity *identity);
