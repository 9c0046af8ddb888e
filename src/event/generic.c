#include "event/generic.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event

const struct generic_event generic_events[] = {
	{ HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "Core cycles, at the current frequency" },
	{ HARDWARE(INSTRUCTIONS), "instructions", NULL, "Instructions retired" },
	{ HARDWARE(CACHE_REFERENCES), "cache-references", NULL,
	  "Accesses to a cache that the CPU's driver picks" },
	{ HARDWARE(CACHE_MISSES), "cache-misses", NULL, "Misses in that cache" },
	{ HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "Branches retired" },
	{ HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "Mispredicted branches" },
	{ HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "Cycles of the bus clock" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
	  "Cycles spent waiting for instructions" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
	  "Cycles spent waiting for data or execution units" },
	{ HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "Cycles at a fixed frequency" },
	{ SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "Time on a CPU, by a timer" },
	{ SOFTWARE(TASK_CLOCK), "task-clock", NULL, "Time on a CPU, by the thread's own clock" },
	{ SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "Page faults of any kind" },
	{ SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "Switches between threads" },
	{ SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations", "Moves to another CPU" },
	{ SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "Page faults served from memory" },
	{ SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "Page faults that waited for storage" },
	{ SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL,
	  "Unaligned accesses that the kernel completed" },
	{ SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL,
	  "Instructions that the kernel emulated" },
	{ SOFTWARE(DUMMY), "dummy", NULL, "Counts nothing; carries other records" },
	{ SOFTWARE(BPF_OUTPUT), "bpf-output", NULL, "Data written by BPF programs" },
	{ SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL, "Switches between cgroups" },
	{ 0 },
};

enum {
	LOADS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
	STORES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
	PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
	MAX_SPELLINGS = 6,
};

/* The first spelling is the one that is shown. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

static const uint8_t cache_operations[] = {
	[PERF_COUNT_HW_CACHE_L1D] = LOADS | STORES | PREFETCHES,
	[PERF_COUNT_HW_CACHE_L1I] = LOADS | PREFETCHES,
	[PERF_COUNT_HW_CACHE_LL] = LOADS | STORES | PREFETCHES,
	[PERF_COUNT_HW_CACHE_DTLB] = LOADS | STORES | PREFETCHES,
	[PERF_COUNT_HW_CACHE_ITLB] = LOADS,
	[PERF_COUNT_HW_CACHE_BPU] = LOADS,
	[PERF_COUNT_HW_CACHE_NODE] = LOADS | STORES | PREFETCHES,
};

/* The singular, then the plural. */
static spellings operations[] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read",
					      "speculative-load" },
};

static spellings results[] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

bool generic_cache_name(uint64_t config, char name[GENERIC_CACHE_NAME_BYTES])
{
	uint64_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;
	bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;

	if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(operations) ||
	    result >= ARRAY_SIZE(results) || !(cache_operations[cache] >> operation & 1))
		return false;
	snprintf(name, GENERIC_CACHE_NAME_BYTES, "%s-%s%s", caches[cache][0],
		 operations[operation][misses ? 0 : 1], misses ? "-misses" : "");
	return true;
}

/* If a spelling in @table comes next, steps over it and its dash and returns its row; else -1. */
static int take_word(const char **text, spellings *table, size_t rows)
{
	for (size_t row = 0; row < rows; row++) {
		for (const char *const *word = table[row]; *word; word++) {
			size_t length = strlen(*word);

			if (strncasecmp(*text, *word, length) != 0)
				continue;

			const char *end = *text + length;
			if (*end && (*end != '-' || !end[1]))
				continue;
			*text = *end ? end + 1 : end;
			return row;
		}
	}
	return -1;
}

static bool find_cache(const char *name, uint64_t *config)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));
	int result = take_word(&name, results, ARRAY_SIZE(results));

	/* Loads and accesses are the defaults, and both are number 0. */
	operation = MAX(operation, 0);
	if (cache < 0 || *name || !(cache_operations[cache] >> operation & 1))
		return false;
	*config = generic_cache_config(cache, operation, MAX(result, 0));
	return true;
}

bool generic_find(const char *name, uint32_t *type, uint64_t *config)
{
	for (const struct generic_event *event = generic_events; event->name; event++) {
		if (strcasecmp(name, event->name) == 0 ||
		    (event->alias && strcasecmp(name, event->alias) == 0)) {
			*type = event->type;
			*config = event->config;
			return true;
		}
	}
	*type = PERF_TYPE_HW_CACHE;
	return find_cache(name, config);
}

const char *generic_arm_alias(uint32_t type, uint64_t config)
{
	static const char *const aliases[][2] = {
		{ "cycles", "cpu_cycles" },
		{ "instructions", "inst_retired" },
		{ "cache-references", "l1d_cache" },
		{ "cache-misses", "l1d_cache_refill" },
		{ "branches", "br_retired" },
		{ "branch-misses", "br_mis_pred" },
		{ "bus-cycles", "bus_cycles" },
		{ "stalled-cycles-frontend", "stall_frontend" },
		{ "stalled-cycles-backend", "stall_backend" },
		{ "L1-dcache-loads", "l1d_cache" },
		{ "L1-dcache-load-misses", "l1d_cache_refill" },
		{ "L1-icache-loads", "l1i_cache" },
		{ "L1-icache-load-misses", "l1i_cache_refill" },
		{ "LLC-loads", "ll_cache_rd" },
		{ "LLC-load-misses", "ll_cache_miss_rd" },
		{ "dTLB-loads", "l1d_tlb" },
		{ "dTLB-load-misses", "l1d_tlb_refill" },
		{ "iTLB-loads", "l1i_tlb" },
		{ "iTLB-load-misses", "l1i_tlb_refill" },
		{ "branch-loads", "br_pred" },
		{ "branch-load-misses", "br_mis_pred" },
	};
	uint64_t row_config;
	uint32_t row_type;

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (generic_find(aliases[i][0], &row_type, &row_config) && row_type == type &&
		    row_config == config)
			return aliases[i][1];
	return NULL;
}
