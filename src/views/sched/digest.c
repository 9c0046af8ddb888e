#include "views/sched/digest.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "perfdata/framing.h"

enum {
	RECENT_NAMES = 1 << 12,
	/* The kernel's TASK_COMM_LEN. */
	COMM_BYTES = 16,
	/* TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ. */
	INTERRUPT_FLAGS = 0x08 | 0x10
};

/* A field as it was, with whatever follows the name's end. */
struct recent_name {
	char bytes[COMM_BYTES];
	uint32_t length, number;
};

struct sonde_error *sched_digester_number(struct sched_digester *digester, struct slice name,
					  uint32_t *number)
{
	LOCK_SCOPE(&digester->lock);
	uint32_t id;

	TRY(intern_bytes(digester->names, name.bytes, name.length, &id));
	*number = id + 1;
	return NULL;
}

const char *sched_digester_name(struct sched_digester *digester, uint32_t number)
{
	LOCK_SCOPE(&digester->lock);

	return digester->names->strings.items[number - 1];
}

__attribute__((noinline)) static struct sonde_error *
learn_name(struct sched_digester *digester, struct recent_name *recent, struct slice field)
{
	struct slice name = { field.bytes, strnlen(field.bytes, field.length) };

	TRY(sched_digester_number(digester, name, &recent->number));
	recent->length = field.length <= COMM_BYTES ? field.length : 0;
	memcpy(recent->bytes, field.bytes, recent->length);
	return NULL;
}

/* With the usual length known here, comparing needs no call. */
static bool is_unchanged(const struct recent_name *recent, struct slice field)
{
	if (field.length != recent->length)
		return false;
	if (likely(field.length == COMM_BYTES))
		return memcmp(recent->bytes, field.bytes, COMM_BYTES) == 0;
	return field.length && memcmp(recent->bytes, field.bytes, field.length) == 0;
}

static struct sonde_error *find_name(struct sched_digester *digester, struct recent_name *names,
				     int32_t tid, struct slice field, uint32_t *number)
{
	struct recent_name *recent = &names[(uint32_t)tid % RECENT_NAMES];

	if (unlikely(!is_unchanged(recent, field)) && tid)
		TRY(learn_name(digester, recent, field));
	*number = tid ? recent->number : SCHED_NO_NAME;
	return NULL;
}

/* The bit that marks a preemption has no letter, so that reads as runnable too. */
static char state_letter(const struct sched_tracepoints *tracepoints, uint64_t state)
{
	for (state &= (1 << SCHED_STATE_BITS) - 1; state; state &= state - 1)
		if (tracepoints->state_letters[__builtin_ctzll(state)])
			return tracepoints->state_letters[__builtin_ctzll(state)];
	return 'R';
}

static struct sonde_error *read_fields(struct sched_digester *digester, struct recent_name *names,
				       const struct sched_layout *layout, struct cursor raw,
				       struct sched_digest *digest)
{
	const struct trace_field *fields = layout->fields;

	digest->kind = layout->kind;
	digest->current_tid = (int32_t)trace_field_number(&fields[SCHED_CURRENT_TID], &raw);
	digest->subject_tid = (int32_t)trace_field_number(&fields[SCHED_SUBJECT_TID], &raw);
	TRY(find_name(digester, names, digest->subject_tid,
		      trace_field_bytes(&fields[SCHED_SUBJECT_COMM], &raw), &digest->subject_name));
	if (layout->kind == SCHED_SWITCH) {
		TRY(find_name(digester, names, digest->current_tid,
			      trace_field_bytes(&fields[SCHED_CURRENT_COMM], &raw),
			      &digest->current_name));
		digest->state = state_letter(digester->tracepoints,
					     trace_field_number(&fields[SCHED_STATE], &raw));
	} else if (layout->kind == SCHED_MIGRATION) {
		digest->from_cpu = trace_field_number(&fields[SCHED_FROM_CPU], &raw);
		digest->to_cpu = trace_field_number(&fields[SCHED_TO_CPU], &raw);
	} else {
		digest->in_interrupt =
			trace_field_number(&fields[SCHED_FLAGS], &raw) & INTERRUPT_FLAGS;
	}
	return cursor_check(&raw, "a tracepoint's data");
}

static struct sonde_error *digest_sample(struct sched_digester *digester, struct recent_name *names,
					 const struct trace_sample *sample, uint64_t offset,
					 struct sched_digest *digest)
{
	const struct sched_tracepoints *tracepoints = digester->tracepoints;
	const struct origin *origin = &sample->origin;

	if (origin->cpu != NO_CPU)
		TRY(sched_check_cpu(origin->cpu));
	*digest = (struct sched_digest){ origin->time_ns, offset, origin->id,
					 MIN(origin->cpu, SCHED_NO_CPU), SCHED_UNRELATED };
	if (origin->event >= tracepoints->layouts.count ||
	    !tracepoints->layouts.items[origin->event].is_used)
		return NULL;
	if (origin->cpu == NO_CPU)
		return error_new(SONDE_ERROR_FORMAT,
				 "the sample at offset %" PRIu64 " is on no CPU", offset);
	TRY(read_fields(digester, names, &tracepoints->layouts.items[origin->event], sample->raw,
			digest));
	/* The two tids differ for a thread that is exiting, and in a container. */
	digest->current_pid = origin->tid == digest->current_tid ? origin->pid : NO_PID;
	return NULL;
}

static struct sonde_error *start_worker(struct sched_digester *digester, unsigned int worker)
{
	struct recent_name **names = &digester->recent_names[worker];

	if (!*names)
		*names = calloc(RECENT_NAMES, sizeof(**names));
	return *names ? NULL : error_no_memory();
}

FLATTEN struct sonde_error *sched_digest_sample(struct sched_digester *digester,
						unsigned int worker, const struct sample *sample,
						uint64_t offset, struct sched_digest *digest)
{
	TRY(start_worker(digester, worker));
	return digest_sample(digester, digester->recent_names[worker],
			     &(struct trace_sample){ sample->origin, sample->raw }, offset, digest);
}

/* As !error_discard(), with no call for a success. */
static bool succeeds(struct sonde_error *error)
{
	return likely(!error) || !error_discard(error);
}

__attribute__((noinline)) static bool digest_unusual(struct sched_digester *digester,
						     unsigned int worker, struct record record,
						     struct sched_digest *digest)
{
	struct sample sample;

	return !error_discard(record_decode_sample(digester->meta, &record, &sample)) &&
	       sample.origin.event != NO_EVENT &&
	       !error_discard(
		       sched_digest_sample(digester, worker, &sample, record.offset, digest));
}

/* A damaged sample is kept whole, so that its error comes in its turn. */
FLATTEN struct sonde_error *sched_digest_records(void *context, unsigned int worker,
						 const struct trace_sample_decoder *decoder,
						 struct cursor records, struct order_batch *batch)
{
	struct sched_digester *digester = context;

	TRY(start_worker(digester, worker));

	struct recent_name *names = digester->recent_names[worker];
	for (struct record record; framing_next(&records, &record) == FRAMING_WHOLE;) {
		struct sched_digest *digest = (void *)batch->room;
		struct trace_sample sample;
		bool is_digested;

		if (unlikely(record.type != PERF_RECORD_SAMPLE))
			is_digested = false;
		else if (likely(trace_sample_decode(decoder, &record, &sample)))
			is_digested = succeeds(
				digest_sample(digester, names, &sample, record.offset, digest));
		else
			is_digested = digest_unusual(digester, worker, record, digest);
		if (likely(is_digested && record_time_is_real(digest->time_ns)))
			TRY(order_batch_add_digest(batch, digest->time_ns));
		else
			TRY(order_batch_add_record(batch, record));
	}
	return NULL;
}

void sched_digester_free(struct sched_digester *digester)
{
	for (size_t i = 0; i < ARRAY_SIZE(digester->recent_names); i++)
		free(digester->recent_names[i]);
}
