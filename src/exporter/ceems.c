#include "exporter/ceems.h"

#include <strings.h>

#include "base/words.h"
#include "event/generic.h"

#define METRIC(name) "ceems_perf_" name "_total"

/* What CEEMS calls hits are all accesses, and so they are here. */
static const struct ceems_event {
	enum ceems_family family;
	const char *profiler, *event, *metric;
} known[] = {
	{ CEEMS_HARDWARE, "CpuCycles", "cycles", METRIC("cpucycles") },
	{ CEEMS_HARDWARE, "CpuInstr", "instructions", METRIC("instructions") },
	{ CEEMS_HARDWARE, "BranchInstr", "branches", METRIC("branch_instructions") },
	{ CEEMS_HARDWARE, "BranchMisses", "branch-misses", METRIC("branch_misses") },
	{ CEEMS_HARDWARE, "CacheRef", "cache-references", METRIC("cache_refs") },
	{ CEEMS_HARDWARE, "CacheMisses", "cache-misses", METRIC("cache_misses") },
	{ CEEMS_HARDWARE, "RefCpuCycles", "ref-cycles", METRIC("ref_cpucycles") },
	{ CEEMS_SOFTWARE, "PageFault", "page-faults", METRIC("page_faults") },
	{ CEEMS_SOFTWARE, "ContextSwitch", "context-switches", METRIC("context_switches") },
	{ CEEMS_SOFTWARE, "CpuMigration", "cpu-migrations", METRIC("cpu_migrations") },
	{ CEEMS_SOFTWARE, "MinorFault", "minor-faults", METRIC("minor_faults") },
	{ CEEMS_SOFTWARE, "MajorFault", "major-faults", METRIC("major_faults") },
	{ CEEMS_CACHE, "L1DataReadHit", "L1-dcache-loads", METRIC("cache_l1d_read_hits") },
	{ CEEMS_CACHE, "L1DataReadMiss", "L1-dcache-load-misses", METRIC("cache_l1d_read_misses") },
	{ CEEMS_CACHE, "L1DataWriteHit", "L1-dcache-stores", METRIC("cache_l1d_write_hits") },
	{ CEEMS_CACHE, "L1InstrReadMiss", "L1-icache-load-misses",
	  METRIC("cache_l1_instr_read_misses") },
	{ CEEMS_CACHE, "InstrTLBReadHit", "iTLB-loads", METRIC("cache_tlb_instr_read_hits") },
	{ CEEMS_CACHE, "InstrTLBReadMiss", "iTLB-load-misses",
	  METRIC("cache_tlb_instr_read_misses") },
	{ CEEMS_CACHE, "LLReadHit", "LLC-loads", METRIC("cache_ll_read_hits") },
	{ CEEMS_CACHE, "LLReadMiss", "LLC-load-misses", METRIC("cache_ll_read_misses") },
	{ CEEMS_CACHE, "LLWriteHit", "LLC-stores", METRIC("cache_ll_write_hits") },
	{ CEEMS_CACHE, "LLWriteMiss", "LLC-store-misses", METRIC("cache_ll_write_misses") },
	{ CEEMS_CACHE, "BPUReadHit", "branch-loads", METRIC("cache_bpu_read_hits") },
	{ CEEMS_CACHE, "BPUReadMiss", "branch-load-misses", METRIC("cache_bpu_read_misses") },
	{ 0 },
};

static struct sonde_error *choose_profiler(enum ceems_family family, const char *name,
					   string_vec *events)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	for (const struct ceems_event *row = known; row->event; row++) {
		if (row->family != family)
			continue;
		if (strcasecmp(name, row->profiler) == 0)
			return vec_push(events, row->event);
		buffer_printf(&names, "%s%s", names.bytes.count ? ", " : "", row->profiler);
	}
	return error_new(SONDE_ERROR_USAGE, "the profiler '%s' is not one of %s", name,
			 buffer_string(&names));
}

struct sonde_error *ceems_choose_events(enum ceems_family family, const struct ceems_choice *choice,
					string_vec *events)
{
	vec_for_each (list, &choice->profilers) {
		CLEANUP(freep) char *copy = strdup(*list);

		if (!copy)
			return error_no_memory();
		for (char *rest = copy, *name; (name = words_next(&rest, ","));)
			if (*name)
				TRY(choose_profiler(family, name, events));
	}
	if (choice->enabled && !choice->profilers.count)
		for (const struct ceems_event *row = known; row->event; row++)
			if (row->family == family)
				TRY(vec_push(events, row->event));
	return NULL;
}

const char *ceems_metric(const struct event *event)
{
	uint64_t config;
	uint32_t type;

	for (const struct ceems_event *row = known; row->event; row++)
		if (generic_find(row->event, &type, &config) && type == event->generic_type &&
		    config == event->generic_config)
			return row->metric;
	return NULL;
}
