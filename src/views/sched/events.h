/*
 * The scheduler's events, which may outgrow memory. They are added once and then read in time
 * order, any number of times until they are forgotten.
 */
#pragma once

#include "base/spool.h"

struct sched_event {
	uint64_t time_ns;
	/* Tasks, as in enum sched_field. A loss has none. */
	uint32_t current;
	uint32_t subject;
	union {
		/* Of a switch. 0 is the empty one. */
		uint32_t stack;
		bool in_interrupt;
		struct {
			uint16_t from_cpu;
			uint16_t to_cpu;
		};
		uint32_t lost_count;
	};
	uint16_t cpu;
	/* An enum sched_kind. */
	uint8_t kind;
	char state;
};

/* A zeroed one is empty and ready. */
struct sched_events {
	/* Once they are sorted. */
	uint64_t first_ns, last_ns;
	/* The index of the first that is not forgotten. */
	uint64_t start;

	struct spool_file file;
	struct spool spool;
	/* The index of each event that is older than the one before. */
	u64_vec descents;
};

/* @added has at least one, and they ascend. */
MUST_CHECK struct sonde_error *sched_events_add(struct sched_events *events,
						const struct sched_event *added, size_t count);

/* Those before the index @end, which are in order and not newer than any other. */
MUST_CHECK struct sonde_error *sched_events_forget(struct sched_events *events, uint64_t end);

/* Keeps events of one time in the order in which they came. It may renumber all. */
MUST_CHECK struct sonde_error *sched_events_sort(struct sched_events *events);
void sched_events_free(struct sched_events *events);

static inline uint64_t sched_events_count(const struct sched_events *events)
{
	return events->spool.count;
}

/* As spool_peek(). */
static inline const struct sched_event *sched_events_peek(const struct sched_events *events,
							  struct spool_reader *reader)
{
	return spool_peek(&events->file, &events->spool, reader, sizeof(struct sched_event));
}
