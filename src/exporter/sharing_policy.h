/*
 * Whose shared counters are read. Those of a `sonde share` come first, whenever it starts, so that
 * the machine has one set. Only while there is none to read does the exporter hold its own.
 */
#pragma once

#include "exporter/sharing.h"
#include "exporter/trouble.h"

/* All that this points to must outlive it. */
struct sharing_policy {
	const struct exported_events *events;
	const struct machine *machine;
	struct troubles *troubles;
	/* Is made readable when the leader ends. */
	int epoll_fd;

	/* A set of its own is not tried again after a failure. */
	bool cannot_lead;
	/* A leader is running whose counters cannot be used. */
	bool has_rival;
	/* When a leader is next looked for, and how soon that may be. */
	uint64_t next_join_ns, earliest_join_ns;
};

/* For the start. The error says why there can be no shared counters. */
MUST_CHECK struct sonde_error *sharing_policy_start(struct sharing_policy *policy,
						    struct sharing **sharing);

/*
 * Says whether @current must make way for @next, either of which may be null. Both count until the
 * caller stops the first. With @spares_hardware, it holds no set of its own.
 */
bool sharing_policy_review(struct sharing_policy *policy, const struct sharing *current,
			   bool spares_hardware, struct sharing **next);

/* Has the next review look for a leader, so that what is then reported is up to date. */
static inline void sharing_policy_hurry(struct sharing_policy *policy)
{
	policy->next_join_ns = policy->earliest_join_ns;
}
