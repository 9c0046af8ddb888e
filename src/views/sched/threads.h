/* Tells the threads of a history apart, and follows their names and processes. */
#pragma once

#include "views/sched/digest.h"
#include "views/sched/history.h"

enum {
	SCHED_RECENT_THREADS = 1 << 12
};

/* All that an event needs of a thread, in one place. A zeroed one has the key of no thread. */
struct recent_thread {
	uint64_t key;
	uint32_t task, name;
	uint64_t ended_ns;
	/* What its latest own sample gave as its pid, if it has run. */
	int32_t pid;
	bool has_run;
};

struct sched_family {
	int32_t pid;
	int32_t parent_pid;
};

DEFINE_MAP(sched_family_map, uint64_t, struct sched_family, hash_u64, equal_u64)

/* Sees a recording in time order. Set the first three and leave the rest zeroed. */
struct sched_thread_finder {
	struct sched_history *history;
	struct sched_digester *digester;
	const struct recording *recording;

	/* The latest thread with each tid, and each CPU's idle one. */
	struct index_map latest;
	/* Copies of some of those, by the low bits of their keys. */
	struct recent_thread recent[SCHED_RECENT_THREADS];
	struct sched_family_map families;
	/* The threads before this one are identified. */
	size_t identified;
};

/* Yields an event for each of the @count samples that is of one of the tracepoints. */
MUST_CHECK struct sonde_error *sched_threads_see_samples(struct sched_thread_finder *finder,
							 const struct sched_digest *samples,
							 size_t count, struct sched_event *events,
							 size_t *event_count);
MUST_CHECK struct sonde_error *sched_threads_see_fork(struct sched_thread_finder *finder,
						      const struct record *record);
MUST_CHECK struct sonde_error *sched_threads_see_comm(struct sched_thread_finder *finder,
						      const struct record *record);

/* How many threads, from the first on, have the pid that the recording will leave them with. */
size_t sched_threads_identified(struct sched_thread_finder *finder);
void sched_thread_finder_free(struct sched_thread_finder *finder);
