#include "perfdata/data_source.h"

#include <linux/perf_event.h>
#include <stdio.h>

#define NOT_AVAILABLE "N/A"

/* Level numbers that are newer than some systems' headers. */
enum {
	NUMBER_L2_MISS_BUFFER = 5,
	NUMBER_MEMORY_SIDE_CACHE = 6,
	NUMBER_UNCACHED = 8
};

static const enum memory_level levels_by_number[16] = {
	[PERF_MEM_LVLNUM_L1] = LEVEL_L1,
	[PERF_MEM_LVLNUM_L2] = LEVEL_L2,
	[PERF_MEM_LVLNUM_L3] = LEVEL_L3,
	[PERF_MEM_LVLNUM_L4] = LEVEL_L4,
	[NUMBER_L2_MISS_BUFFER] = LEVEL_FILL_BUFFER,
	[NUMBER_MEMORY_SIDE_CACHE] = LEVEL_L4,
	[NUMBER_UNCACHED] = LEVEL_UNCACHED,
	[PERF_MEM_LVLNUM_CXL] = LEVEL_CXL,
	[PERF_MEM_LVLNUM_IO] = LEVEL_IO,
	[PERF_MEM_LVLNUM_ANY_CACHE] = LEVEL_SOME_CACHE,
	[PERF_MEM_LVLNUM_LFB] = LEVEL_FILL_BUFFER,
	[PERF_MEM_LVLNUM_RAM] = LEVEL_RAM,
	[PERF_MEM_LVLNUM_PMEM] = LEVEL_PERSISTENT,
};

/*
 * The first that matches counts: before Zen 4, AMD gives "L3 or a remote cache" for its own node.
 */
static const struct level_bits {
	uint16_t bits;
	enum memory_level level;
	bool is_remote;
} levels_by_bits[] = {
	{ PERF_MEM_LVL_UNC, LEVEL_UNCACHED },
	{ PERF_MEM_LVL_IO, LEVEL_IO },
	{ PERF_MEM_LVL_L1, LEVEL_L1 },
	{ PERF_MEM_LVL_LFB, LEVEL_FILL_BUFFER },
	{ PERF_MEM_LVL_L2, LEVEL_L2 },
	{ PERF_MEM_LVL_L3, LEVEL_L3 },
	{ PERF_MEM_LVL_LOC_RAM, LEVEL_RAM },
	{ PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, LEVEL_RAM, true },
	{ PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, LEVEL_SOME_CACHE, true },
};

static void find_level(union perf_mem_data_src raw, struct data_source *source)
{
	source->level = levels_by_number[raw.mem_lvl_num];
	/* With no hop to make, "remote" means another core of the same node. */
	source->is_remote = raw.mem_remote && raw.mem_hops != PERF_MEM_HOPS_0;
	for (size_t i = 0; i < ARRAY_SIZE(levels_by_bits); i++) {
		if (raw.mem_lvl & levels_by_bits[i].bits) {
			source->level = levels_by_bits[i].level;
			source->is_remote |= levels_by_bits[i].is_remote;
			return;
		}
	}
}

struct data_source data_source_decode(uint64_t word)
{
	union perf_mem_data_src raw = { word };
	struct data_source source = {
		.missed = (raw.mem_lvl & PERF_MEM_LVL_MISS) && !(raw.mem_lvl & PERF_MEM_LVL_HIT),
		.is_hitm = raw.mem_snoop & PERF_MEM_SNOOP_HITM,
		.from_peer = raw.mem_snoopx & PERF_MEM_SNOOPX_PEER,
		.is_locked = raw.mem_lock & PERF_MEM_LOCK_LOCKED,
	};

	if (raw.mem_op & PERF_MEM_OP_LOAD)
		source.operation = OPERATION_LOAD;
	else if (raw.mem_op & PERF_MEM_OP_STORE)
		source.operation = OPERATION_STORE;
	find_level(raw, &source);
	return source;
}

static struct aspect_text describe_level(struct data_source source)
{
	static const char *const names[MEMORY_LEVELS] = {
		[LEVEL_L1] = "L1",
		[LEVEL_FILL_BUFFER] = "LFB/MAB",
		[LEVEL_L2] = "L2",
		[LEVEL_L3] = "L3",
		[LEVEL_L4] = "L4",
		[LEVEL_SOME_CACHE] = "Any cache",
		[LEVEL_RAM] = "RAM",
		[LEVEL_PERSISTENT] = "PMEM",
		[LEVEL_CXL] = "CXL",
		[LEVEL_IO] = "I/O",
		[LEVEL_UNCACHED] = "Uncached",
	};
	struct aspect_text result = { NOT_AVAILABLE };
	bool is_remote_cache = source.is_remote && source.level == LEVEL_SOME_CACHE;

	if (source.level != LEVEL_UNKNOWN)
		snprintf(result.text, sizeof(result.text), "%s%s %s",
			 source.is_remote ? "Remote " : "",
			 is_remote_cache ? "cache" : names[source.level],
			 source.missed ? "miss" : "hit");
	return result;
}

static const char *snoop_name(union perf_mem_data_src raw)
{
	if (raw.mem_snoop & PERF_MEM_SNOOP_HITM)
		return "HitM";
	if (raw.mem_snoopx)
		return raw.mem_snoopx & PERF_MEM_SNOOPX_PEER ? "Peer" : "Fwd";
	if (raw.mem_snoop & PERF_MEM_SNOOP_HIT)
		return "Hit";
	if (raw.mem_snoop & PERF_MEM_SNOOP_NONE)
		return raw.mem_snoop & PERF_MEM_SNOOP_MISS ? "None or Miss" : "None";
	return raw.mem_snoop & PERF_MEM_SNOOP_MISS ? "Miss" : NOT_AVAILABLE;
}

static const char *tlb_name(unsigned int bits)
{
	bool in_l1 = bits & PERF_MEM_TLB_L1, in_l2 = bits & PERF_MEM_TLB_L2;

	if (bits & (PERF_MEM_TLB_OS | PERF_MEM_TLB_WK))
		return bits & PERF_MEM_TLB_OS ? "Fault" : "Walker";
	if (bits & PERF_MEM_TLB_MISS)
		return in_l2 ? "L2 miss" : in_l1 ? "L1 miss" : "Miss";
	if (!(bits & PERF_MEM_TLB_HIT))
		return NOT_AVAILABLE;
	if (in_l1)
		return in_l2 ? "L1 or L2 hit" : "L1 hit";
	return in_l2 ? "L2 hit" : "Hit";
}

static const char *lock_name(unsigned int bits)
{
	if (bits & PERF_MEM_LOCK_LOCKED)
		return "Yes";
	return bits & PERF_MEM_LOCK_NA ? NOT_AVAILABLE : "No";
}

struct aspect_text data_source_describe(uint64_t word, enum source_aspect aspect)
{
	union perf_mem_data_src raw = { word };
	struct aspect_text result;
	const char *name = word ? lock_name(raw.mem_lock) : NOT_AVAILABLE;

	if (aspect == ASPECT_LEVEL)
		return describe_level(data_source_decode(word));
	if (aspect == ASPECT_SNOOP)
		name = snoop_name(raw);
	else if (aspect == ASPECT_TLB)
		name = tlb_name(raw.mem_dtlb);
	snprintf(result.text, sizeof(result.text), "%s", name);
	return result;
}
