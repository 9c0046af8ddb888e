/* What is measured, and the places at which events are opened to cover it. */
#pragma once

#include <sys/types.h>

#include "os/cpu_set.h"

/* A zeroed scope means the command that sonde starts. */
struct scope {
	int_vec pids;
	int_vec tids;
	bool all_cpus;
	/* Empty means every online CPU. */
	struct cpu_set cpus;
	/* Paths below the cgroup root. Every event is measured in each. */
	string_vec cgroups;
	/* Holds those paths. */
	struct arena arena;
	/* In an agent: the process that carries its data to the host, or 0. */
	pid_t carrier;

	/* More processes, which are still to be looked for and added to @pids. Each may be null. */
	const char *name_pattern, *container, *app;
	bool with_children;
	/* @pids were looked for, so it is no mistake if some have ended since. */
	bool pids_were_found;
	/* The measurement goes on when the tasks have ended, as @app may start again. */
	bool outlasts_tasks;
};

void scope_free(struct scope *scope);

/* -p, -t, --name, --container or --app. */
static inline bool scope_is_attached(const struct scope *scope)
{
	return scope->pids.count || scope->tids.count || scope->name_pattern || scope->container ||
	       scope->app;
}

/* -a, -C or -G: events belong to CPUs, not to threads. */
static inline bool scope_is_system_wide(const struct scope *scope)
{
	return scope->all_cpus || cpu_set_count(&scope->cpus) || scope->cgroups.count;
}

/* Refuses combinations that have no meaning, as bad usage. */
MUST_CHECK struct sonde_error *scope_check(const struct scope *scope);

struct place {
	/* The thread and its process. Both are -1 for every thread, and 0 for the calling one. */
	pid_t pid;
	pid_t tid;
	/* -1 for wherever the thread runs. */
	int cpu;
	/* Null, or the cgroup as the user named it. Only then is @cgroup_fd valid. */
	const char *cgroup;
	int cgroup_fd;
};

/* A zeroed one is empty and ready. */
struct places {
	/* By thread or cgroup, and within each by CPU. */
	VEC(struct place) list;
	/* The CPUs among them. */
	struct cpu_set cpus;
	int_vec cgroup_fds;
};

enum thread_places {
	/* One place for each thread. Enough for counting. */
	THREAD_ON_ANY_CPU,
	/* One for each thread and online CPU, as the rings of inherited events need. */
	THREAD_ON_EACH_CPU,
};

/*
 * Fills @places, which borrows from @scope. @workload_pid is used only if @scope is zeroed. A
 * process gives the threads that it has now. @machine tells which CPUs are online and where cgroups
 * are mounted; threads and cgroups are those of the machine that this runs on.
 */
MUST_CHECK struct sonde_error *scope_expand(const struct scope *scope,
					    const struct machine *machine, pid_t workload_pid,
					    enum thread_places spread, struct places *places);

void places_free(struct places *places);

/*
 * Whether a process of @scope has started a thread since it gave @places. If events were being
 * opened meanwhile, that thread may or may not have inherited them, so it can neither be left out
 * nor be added. Starting over, up to ATTACH_ATTEMPTS times, settles the question.
 */
bool places_lack_threads(const struct places *places, const struct scope *scope,
			 const struct machine *machine);

enum {
	ATTACH_ATTEMPTS = 8
};
