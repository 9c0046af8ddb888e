/*
 * The stacks of one thread's latest short waits. Only some short waits have their stacks taken, and
 * those are a fair sample of the waits of their length. So they stand in for the others.
 */
#pragma once

#include "base/vec.h"
#include "perfdata/interval.h"
#include "perfdata/wait_cause.h"

/* Any longer wait is sure to have been looked at, if it could be. */
#define SHORT_WAIT_NS (5 * NS_PER_MS)

struct seen_wait {
	struct interval wait;
	bool is_blocked;
	u64_vec chain;
	struct wait_cause cause;
};

/* A zeroed one is empty and ready. */
struct short_waits {
	VEC(struct seen_wait) seen;
	size_t oldest, last_lent;
};

/* Copies the chain. */
MUST_CHECK struct sonde_error *short_waits_add(struct short_waits *waits,
					       const struct seen_wait *wait);

/* A recent wait like this one, taking each in turn. Null if there is none. */
const struct seen_wait *short_waits_lend(struct short_waits *waits, struct interval wait,
					 bool is_blocked);

void short_waits_free(struct short_waits *waits);
