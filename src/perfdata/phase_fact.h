/* The marks with which a harness divides a recording into phases, and its pauses. */
#pragma once

#include "base/buffer.h"
#include "perfdata/meta.h"

/* "TIME NAME", in the order of their times. A phase lasts until the next begins. */
#define FACT_PHASE "phase"
/* Some time was left out, so the samples do not add up to the CPU time. */
#define FACT_PAUSED "paused"

struct phase_fact {
	uint64_t start_ns;
	const char *name;
};

void phase_fact_build(struct buffer *out, const struct phase_fact *phase);

/* A recording's phases, which keeps up as it gains more facts. A zeroed one is ready. */
struct phase_index {
	VEC(struct phase_fact) phases;
	size_t next_fact;
};

/* Yields the name of the phase at @time_ns, or null before the first. */
MUST_CHECK struct sonde_error *phase_index_find(struct phase_index *index, const struct meta *meta,
						uint64_t time_ns, const char **name);

static inline void phase_index_free(struct phase_index *index)
{
	vec_free(&index->phases);
}
