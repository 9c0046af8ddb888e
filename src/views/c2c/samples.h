/*
 * A recording's loads and stores. They are held in memory, because only at the end is it known
 * which lines were contended.
 */
#pragma once

#include "replay/data_site.h"
#include "replay/sample_stream.h"
#include "views/c2c/counts.h"

struct memory_sample {
	struct data_identity data;
	uint64_t address;
	const struct named_site *code;
	uint64_t time_ns;
	struct data_source source;
	uint32_t latency_cycles;
	uint32_t cpu;
	uint32_t task;
};

struct memory_samples {
	/* Holds the names. */
	struct sample_stream *stream;
	struct sample_options options;
	VEC(struct memory_sample) list;
	VEC(struct task) tasks;
	/* Of the list. */
	struct c2c_counts total;
	/* Left out of it: samples that are no load or store, and those with no address. */
	uint64_t other_operations;
	uint64_t without_address;
};

/* Reads all of a freshly opened recording. @samples starts zeroed but for its options. */
MUST_CHECK struct sonde_error *memory_samples_read(struct recording *recording,
						   struct memory_samples *samples);
void memory_samples_free(struct memory_samples *samples);
