/*
 * What a memory sample says of its access. The kernel has an old and a new way to give the level,
 * and CPUs use either or both; here an access has exactly one.
 */
#pragma once

#include "base/macros.h"

enum memory_operation {
	OPERATION_OTHER,
	OPERATION_LOAD,
	OPERATION_STORE
};

enum memory_level {
	LEVEL_UNKNOWN,
	LEVEL_L1,
	/* The line was already on its way, for an earlier miss. */
	LEVEL_FILL_BUFFER,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_L4,
	LEVEL_SOME_CACHE,
	LEVEL_RAM,
	LEVEL_PERSISTENT,
	LEVEL_CXL,
	LEVEL_IO,
	LEVEL_UNCACHED,
	MEMORY_LEVELS
};

/* No larger than the word that it comes from, since millions may be kept. */
struct data_source {
	enum memory_operation operation : 8;
	enum memory_level level : 8;
	/* The data was not at @level, and it is not known where it was. */
	bool missed;
	/* In another NUMA node or, on AMD, another core complex. */
	bool is_remote;
	/* Another core had modified the line. */
	bool is_hitm;
	/* Another core supplied the line, in whatever state. Only Arm says so. */
	bool from_peer;
	bool is_locked;
};

/* @word is a union perf_mem_data_src. */
struct data_source data_source_decode(uint64_t word);

enum source_aspect {
	ASPECT_LEVEL,
	ASPECT_SNOOP,
	ASPECT_TLB,
	ASPECT_LOCKED,
};

struct aspect_text {
	char text[32];
};

/* "L1 hit", "Remote RAM hit", "HitM", or "N/A" where the CPU does not say. */
struct aspect_text data_source_describe(uint64_t word, enum source_aspect aspect);
