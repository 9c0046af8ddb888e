/* What a history needs of one sample. Any number of threads can take that out at once. */
#pragma once

#include <pthread.h>

#include "base/stages.h"
#include "os/cpu_set.h"
#include "perfdata/order.h"
#include "perfdata/trace_sample.h"
#include "views/sched/tracepoints.h"

enum {
	SCHED_NO_CPU = UINT16_MAX,
	/* Equal names have equal numbers. This stands where none is given, and for an idle thread.
	 */
	SCHED_NO_NAME = 0,
	/* For the thread that follows the digests, beside those that only make them. */
	SCHED_FOLLOWING_WORKER = STAGES_MAX_JOBS
};

/* All pass from one core to another, so each byte counts. */
struct sched_digest {
	uint64_t time_ns;
	uint64_t offset;
	uint64_t id;
	uint16_t cpu;
	/* An enum sched_kind. The rest is not set for SCHED_UNRELATED. */
	uint8_t kind;
	/* For a switch: the state that the current thread leaves in, as ps(1) shows it. */
	char state;
	/* NO_PID where the sample does not say. */
	int32_t current_pid;
	int32_t current_tid, subject_tid;
	uint32_t subject_name;
	union {
		/* Only a switch gives it. */
		uint32_t current_name;
		bool in_interrupt;
		struct {
			uint16_t from_cpu, to_cpu;
		};
	};
};

MUST_CHECK static inline struct sonde_error *sched_check_cpu(uint32_t cpu)
{
	if (likely(cpu < CPU_SET_LIMIT))
		return NULL;
	return error_new(SONDE_ERROR_FORMAT, "an event is on CPU %u, and the limit is %d CPUs", cpu,
			 CPU_SET_LIMIT);
}

/* Set the first four and leave the rest zeroed. */
struct sched_digester {
	const struct meta *meta;
	const struct sched_tracepoints *tracepoints;
	struct intern_table *names;
	/* Guards @names. */
	pthread_mutex_t lock;

	/* For each worker, the names that it has lately seen, by tid. */
	struct recent_name *recent_names[SCHED_FOLLOWING_WORKER + 1];
};

MUST_CHECK struct sonde_error *sched_digest_sample(struct sched_digester *digester,
						   unsigned int worker, const struct sample *sample,
						   uint64_t offset, struct sched_digest *digest);

/* For a struct digester, whose context is a struct sched_digester. */
MUST_CHECK struct sonde_error *sched_digest_records(void *digester, unsigned int worker,
						    const struct trace_sample_decoder *decoder,
						    struct cursor records,
						    struct order_batch *batch);

/* From a name to its number in digests, and back to the copy in @digester->names. */
MUST_CHECK struct sonde_error *sched_digester_number(struct sched_digester *digester,
						     struct slice name, uint32_t *number);
const char *sched_digester_name(struct sched_digester *digester, uint32_t number);
void sched_digester_free(struct sched_digester *digester);
