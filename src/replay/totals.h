/* A sample that reads a group stands for each member, with what that has counted since the last. */
#pragma once

#include "perfdata/record.h"

/* An inherited event counts each thread apart. */
struct counter_key {
	uint64_t id;
	int32_t tid;
};

static inline uint64_t hash_counter_key(struct counter_key key)
{
	return hash_combine(hash_u64(key.id), key.tid);
}

static inline bool equal_counter_key(struct counter_key a, struct counter_key b)
{
	return a.id == b.id && a.tid == b.tid;
}

/* The last running total of each counter. */
DEFINE_MAP(totals, struct counter_key, uint64_t, hash_counter_key, equal_counter_key)

struct increase {
	uint32_t event;
	uint64_t period;
};

static inline size_t totals_in_sample(const struct meta *meta, const struct sample *sample)
{
	return sample_counter_count(sample,
				    meta->events.items[sample->origin.event].attr.read_format);
}

/* Give it every counter of every sample, in the order they were taken. */
MUST_CHECK struct sonde_error *totals_advance(struct totals *totals, const struct meta *meta,
					      const struct sample *sample, size_t index,
					      struct increase *increase);
