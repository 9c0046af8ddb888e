/* The events that the kernel names for every machine: hardware, cache and software. */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

struct generic_event {
	uint32_t type;
	uint64_t config;
	const char *name;
	/* Another spelling, or null. */
	const char *alias;
	const char *description;
};

/* Hardware and software events. Ends with a zeroed one. */
extern const struct generic_event generic_events[];

enum {
	GENERIC_CACHE_NAME_BYTES = 32
};

static inline uint64_t generic_cache_config(uint64_t cache, uint64_t operation, uint64_t result)
{
	return cache | operation << 8 | result << 16;
}

/* Writes "LLC-load-misses" or the like. False if @config makes no sense, as with "iTLB-stores". */
MUST_CHECK bool generic_cache_name(uint64_t config, char name[GENERIC_CACHE_NAME_BYTES]);

/* Looks up any generic name, ignoring case. */
MUST_CHECK bool generic_find(const char *name, uint32_t *type, uint64_t *config);

/* What an Arm PMU calls a generic event in sysfs, or null. */
const char *generic_arm_alias(uint32_t type, uint64_t config);
