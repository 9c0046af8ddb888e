/* Waits that double, with chance in them so that the nodes of a cluster do not retry in step. */
#pragma once

#include <sys/random.h>

#include "base/clock.h"

/* Between half of @limit_ns and all of it. */
static inline uint64_t backoff_jitter_ns(uint64_t limit_ns)
{
	uint64_t chance;

	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) != sizeof(chance))
		chance = clock_monotonic_ns();
	return limit_ns - chance % (limit_ns / 2 + 1);
}

/* @failures counts those before this one. */
static inline uint64_t backoff_ns(uint64_t first_ns, uint64_t longest_ns, unsigned int failures)
{
	while (failures-- && first_ns < longest_ns)
		first_ns *= 2;
	return backoff_jitter_ns(MIN(first_ns, longest_ns));
}
