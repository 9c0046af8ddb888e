/* A machine's CPUs by core, cluster, die, socket or node. */
#pragma once

#include "base/vec.h"
#include "os/cpu_set.h"

struct cpu_group {
	/* As perf names it, such as "S0-D0-C3". */
	char name[48];
	int first_cpu;
	unsigned int cpu_count;
};

/* A zeroed one is empty and ready. */
struct cpu_groups {
	/* "core", "cluster", "die", "socket" or "node". */
	const char *kind;
	VEC(struct cpu_group) list;
	/* By CPU: the index of its group plus one, or 0. */
	u32_vec of_cpu;
};

/* Groups @cpus, or if that is empty, all that are online. */
MUST_CHECK struct sonde_error *cpu_groups_read(const struct machine *machine, const char *kind,
					       const struct cpu_set *cpus,
					       struct cpu_groups *groups);

/* Null if @groups is, or if the CPU is in none. */
const struct cpu_group *cpu_groups_find(const struct cpu_groups *groups, int cpu);

void cpu_groups_free(struct cpu_groups *groups);
