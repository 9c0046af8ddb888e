/* Stretches of time, such as waits, and finding them from the events that begin and end them. */
#pragma once

#include "base/map.h"

struct interval {
	uint64_t start_ns;
	uint64_t length_ns;
};

static inline uint64_t interval_end_ns(struct interval interval)
{
	return interval.start_ns + interval.length_ns;
}

static inline struct interval interval_ending_at(uint64_t end_ns, uint64_t length_ns)
{
	length_ns = MIN(length_ns, end_ns);
	return (struct interval){ end_ns - length_ns, length_ns };
}

struct open_interval {
	uint64_t begun_ns;
	/* The part before this has been cut off. */
	uint64_t cut_ns;
};

/* The intervals that have begun and not ended, by a key such as a thread. It starts zeroed. */
DEFINE_MAP(pairer, uint64_t, struct open_interval, hash_u64, equal_u64)

/* One that is open under @key has missed its end, and is dropped. */
MUST_CHECK struct sonde_error *pairer_begin(struct pairer *pairer, uint64_t key, uint64_t time_ns);

/* Yields what was left of the interval. It has no length if none was open. */
struct interval pairer_end(struct pairer *pairer, uint64_t key, uint64_t time_ns);

/* Yields the part up to @time_ns of an interval that goes on. */
struct interval open_interval_cut(struct open_interval *open, uint64_t time_ns);
