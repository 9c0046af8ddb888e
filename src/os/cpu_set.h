/* Sets of CPU numbers, written as the kernel writes them: "0,2-3". A zeroed set is empty. */
#pragma once

#include "os/machine.h"

/* The largest NR_CPUS that any architecture offers. */
enum {
	CPU_SET_LIMIT = 8192
};

struct cpu_set {
	uint64_t words[CPU_SET_LIMIT / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, int cpu)
{
	return cpu >= 0 && cpu < CPU_SET_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* @cpu is below the limit. */
static inline void cpu_set_add(struct cpu_set *set, int cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The lowest CPU above @previous, or -1. */
int cpu_set_next(const struct cpu_set *set, int previous);

#define cpu_set_for_each(cpu, set) \
	for (int cpu = cpu_set_next(set, -1); cpu >= 0; cpu = cpu_set_next(set, cpu))

unsigned int cpu_set_count(const struct cpu_set *set);

/* Adds the CPUs in @text to @set. */
MUST_CHECK struct sonde_error *cpu_set_parse(const char *text, struct cpu_set *set);

/* Appends to @text. */
void cpu_set_format(const struct cpu_set *set, struct buffer *text);

MUST_CHECK struct sonde_error *cpu_set_online(const struct machine *machine, struct cpu_set *set);
