/* Which cgroups are counted: the user's choice, and then each job's own. */
#pragma once

#include "exporter/hierarchy.h"
#include "exporter/identity.h"

struct selection {
	/* A bit for each enum manager whose cgroups are wanted. */
	unsigned int managers;
	/* From selection_tidy_path(). An excluded cgroup is left out, whatever else wants it. */
	string_vec globs, excluded_globs;
	/* If there are any, a job is counted only once one of its processes has one of them set. */
	string_vec required_variables;
};

/* Copies a path or glob as typed, and makes it start at the root, with single slashes. */
const char *selection_tidy_path(const char *typed, const struct hierarchies *hierarchies,
				struct arena *arena);

bool selection_wants(const struct selection *selection, const char *path,
		     const struct identity *identity);

/*
 * Whether it also has counters. A Slurm step has them only if a glob asks for that: a job can have
 * thousands, and a sum over Slurm's series would hold each twice.
 */
bool selection_counts(const struct selection *selection, const char *path,
		      const struct identity *identity);

bool selection_excludes(const struct selection *selection, const char *path);

struct job_wishes {
	/* It wants the hardware's counters for itself. */
	bool opts_out;
	bool has_required_variable;
};

/* Looks at the cgroups from @folder down and at their processes. An error leaves what it found. */
MUST_CHECK struct sonde_error *selection_ask_job(const struct selection *selection,
						 const char *folder, struct job_wishes *wishes);
