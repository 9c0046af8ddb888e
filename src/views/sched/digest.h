/* What a history needs of one sample. Any number of threads can take that out at once. */
#pragma once

#include <pthread.h>

#include "base/stages.h"
#include "views/sched/tracepoints.h"

struct sched_digest {
	uint64_t offset;
	/* These four are as in the sample's origin. */
	uint64_t id;
	int32_t pid, tid;
	uint32_t cpu;

	/* The rest is as in struct sched_fact, if the sample is of one of the tracepoints. */
	bool has_fact;
	uint8_t kind;
	char state;
	bool in_interrupt;
	uint16_t from_cpu, to_cpu;
	int32_t current_tid, subject_tid;
	/* Equal names have equal addresses. Null if none is given, and for an idle thread. */
	const char *current_comm, *subject_comm;
};

enum {
	/* For the thread that follows the digests, beside those that only make them. */
	SCHED_FOLLOWING_WORKER = STAGES_MAX_JOBS
};

/* Set the first three and leave the rest zeroed. */
struct sched_digester {
	const struct sched_tracepoints *tracepoints;
	struct intern_table *names;
	/* Guards @names. */
	pthread_mutex_t lock;

	/* For each worker, the names that it has lately seen, by tid. */
	struct slice *recent_names[SCHED_FOLLOWING_WORKER + 1];
};

MUST_CHECK struct sonde_error *sched_digest_sample(struct sched_digester *digester,
						   unsigned int worker, const struct sample *sample,
						   uint64_t offset, struct sched_digest *digest);

/* Yields the address that @name has in digests. */
MUST_CHECK struct sonde_error *sched_digester_intern(struct sched_digester *digester,
						     struct slice name, const char **copy);
void sched_digester_free(struct sched_digester *digester);
