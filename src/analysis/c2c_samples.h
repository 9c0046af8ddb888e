/*
 * A recording's loads and stores. They are held in memory, because only at the end is it known
 * which lines were contended.
 */
#pragma once

#include "analysis/c2c_counts.h"
#include "analysis/filter.h"
#include "analysis/quality.h"
#include "replay/data_site.h"

struct memory_sample {
	struct data_identity data;
	uint64_t address;
	/* 0 in a guest. */
	uint64_t ip;
	uint64_t time_ns;
	uint64_t data_source;
	uint32_t latency_cycles;
	uint32_t cpu;
	uint32_t task;
	bool in_kernel;
};

struct memory_samples {
	VEC(struct memory_sample) list;
	VEC(struct task) tasks;
	/* Of the list. */
	struct c2c_counts total;
	/* Left out of it: samples that are no load or store, and those with no address. */
	uint64_t other_operations;
	uint64_t without_address;
};

/*
 * Reads all of a freshly opened recording, and counts its samples in @quality. The filter's dsos
 * and symbols are ignored. @samples starts zeroed.
 */
MUST_CHECK struct sonde_error *memory_samples_read(struct recording *recording,
						   const struct profile_filter *filter,
						   struct memory_samples *samples,
						   struct quality *quality);
void memory_samples_free(struct memory_samples *samples);
