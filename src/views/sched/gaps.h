/*
 * Works out when each CPU's events are missing, from losses and from switches that do not join up.
 */
#pragma once

#include "views/sched/digest.h"
#include "views/sched/history.h"

struct sched_cpu_watch {
	/* Of the two latest samples. */
	uint64_t latest_ns;
	uint64_t previous_ns;
	uint64_t latest_offset;
	/* Of the two latest switches. */
	uint64_t switched_ns, switched_before_ns;
	uint64_t switches;
	int32_t running_tid;
	bool lost_since_switch;
};

enum {
	SCHED_RECENT_IDS = 1 << 11
};

/* Sees a recording in time order. It starts zeroed but for @history. */
struct sched_gap_finder {
	struct sched_history *history;
	VEC(struct sched_cpu_watch) cpus;
	/* SCHED_NO_CPU for an id that was seen on several. */
	struct index_map cpu_of_id;
	/* Some of its entries, by the id's low bits. */
	struct recent_id {
		uint64_t id;
		uint16_t cpu;
		bool is_set;
	} recent_ids[SCHED_RECENT_IDS];
	/* What the rings reported, and what the recorder totalled up for some ids at the end. */
	uint64_t reported_lost;
	uint64_t total_lost;
	u64_vec ids_with_losses;
	/* Switches away from another thread than the last one had put on the CPU. */
	uint64_t mismatches;
};

/* For any samples. Adds their CPUs to the history. */
MUST_CHECK struct sonde_error *sched_gaps_see_samples(struct sched_gap_finder *finder,
						      const struct sched_digest *samples,
						      size_t count);
/* Yields the loss as an event, whose time is 0 unless it has a time and a place. */
MUST_CHECK struct sonde_error *sched_gaps_see_loss(struct sched_gap_finder *finder,
						   const struct meta *meta,
						   const struct record *record,
						   struct sched_event *event);
/* For a CPU that has been seen. */
MUST_CHECK struct sonde_error *sched_gaps_add(struct sched_gap_finder *finder, uint32_t cpu,
					      uint64_t start_ns, uint64_t end_ns);

/* No gap that is still to be found starts before this, if at most @cpu_count were recorded. */
uint64_t sched_gaps_known_until(const struct sched_gap_finder *finder, size_t cpu_count);

/* Also gives the history the CPUs' counts of switches. */
MUST_CHECK struct sonde_error *sched_gaps_finish(struct sched_gap_finder *finder,
						 bool is_cut_short);
void sched_gap_finder_free(struct sched_gap_finder *finder);

/* The first gap that lies at least partly between two moments, or null. */
static inline const struct sched_gap *sched_gap_between(const sched_gap_vec *gaps,
							uint64_t start_ns, uint64_t end_ns)
{
	if (likely(!gaps->count))
		return NULL;

	size_t first = PARTITION_POINT(i, gaps->count, gaps->items[i].end_ns <= start_ns);

	return first < gaps->count && gaps->items[first].start_ns < end_ns ? &gaps->items[first]
									   : NULL;
}
