#include "views/sched/digest.h"

#include <inttypes.h>

#include "base/parallel.h"

enum {
	RECENT_NAMES = 1 << 12
};

struct sonde_error *sched_digester_intern(struct sched_digester *digester, struct slice name,
					  const char **copy)
{
	LOCK_SCOPE(&digester->lock);
	uint32_t id;

	TRY(intern_bytes(digester->names, name.bytes, name.length, &id));
	*copy = digester->names->strings.items[id];
	return NULL;
}

static inline struct sonde_error *find_name(struct sched_digester *digester, struct slice *recent,
					    struct sched_name name, const char **copy)
{
	struct slice *known = &recent[(uint32_t)name.tid % RECENT_NAMES];

	*copy = NULL;
	if (!name.tid || !name.comm.bytes)
		return NULL;
	if (unlikely(!known->bytes || !equal_slice(*known, name.comm))) {
		TRY(sched_digester_intern(digester, name.comm, &known->bytes));
		known->length = name.comm.length;
	}
	*copy = known->bytes;
	return NULL;
}

struct sonde_error *sched_digest_sample(struct sched_digester *digester, unsigned int worker,
					const struct sample *sample, uint64_t offset,
					struct sched_digest *digest)
{
	const struct origin *origin = &sample->origin;
	struct slice **recent = &digester->recent_names[worker];
	struct sched_fact fact;

	*digest =
		(struct sched_digest){ offset, origin->id, origin->pid, origin->tid, origin->cpu };
	if (!sched_tracepoints_cover(digester->tracepoints, origin->event))
		return NULL;
	if (origin->cpu == NO_CPU)
		return error_new(SONDE_ERROR_FORMAT,
				 "the sample at offset %" PRIu64 " is on no CPU", offset);
	if (unlikely(!*recent) && !(*recent = calloc(RECENT_NAMES, sizeof(**recent))))
		return error_no_memory();
	TRY(sched_tracepoints_read(digester->tracepoints, sample, &fact));
	digest->has_fact = true;
	digest->kind = fact.kind;
	digest->state = fact.state;
	digest->in_interrupt = fact.in_interrupt;
	digest->from_cpu = fact.from_cpu;
	digest->to_cpu = fact.to_cpu;
	digest->current_tid = fact.current.tid;
	digest->subject_tid = fact.subject.tid;
	TRY(find_name(digester, *recent, fact.current, &digest->current_comm));
	return find_name(digester, *recent, fact.subject, &digest->subject_comm);
}

void sched_digester_free(struct sched_digester *digester)
{
	for (size_t i = 0; i < ARRAY_SIZE(digester->recent_names); i++)
		free(digester->recent_names[i]);
}
