/*
 * The cgroup hierarchies in which jobs may appear, and what their folders hold. A cgroup can vanish
 * at any moment, so one that is gone reads as empty.
 */
#pragma once

#include "os/machine.h"

enum {
	HIERARCHY_LIMIT = 5
};

struct hierarchies {
	/* Where they are mounted. With version 2 alone, there is one. */
	char *roots[HIERARCHY_LIMIT];
	size_t count;
	/* The first is the one that perf events follow. */
	bool has_perf;
};

/* @hierarchies starts zeroed. It is an error if none is mounted. */
MUST_CHECK struct sonde_error *hierarchies_find(const struct machine *machine,
						struct hierarchies *hierarchies);
void hierarchies_free(struct hierarchies *hierarchies);

/* Consumes @error if it only says that a cgroup or a process has gone, and otherwise returns it. */
MUST_CHECK struct sonde_error *allow_gone(struct sonde_error *error);

typedef struct sonde_error *cgroup_visitor(void *context, const char *folder);

MUST_CHECK struct sonde_error *cgroup_visit_children(const char *folder, cgroup_visitor *visit,
						     void *context);

enum cgroup_members {
	CGROUP_PROCESSES,
	CGROUP_THREADS
};

/* Yields the IDs in @folder and all below it, sorted and once each. @ids starts empty. */
MUST_CHECK struct sonde_error *cgroup_list_members(const char *folder, enum cgroup_members kind,
						   int_vec *ids);

/* @ids are from cgroup_list_members(). */
bool cgroup_has_member(const int_vec *ids, int id);

/* Appends a member's variables, each with a null byte after it. */
MUST_CHECK struct sonde_error *cgroup_read_environment(int pid, struct buffer *environment);
