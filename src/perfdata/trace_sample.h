/*
 * The origin and the raw data of samples, for an analysis that needs nothing else of millions. The
 * places of those fields are worked out once for each event.
 */
#pragma once

#include "perfdata/record.h"

/* As in struct sample. */
struct trace_sample {
	struct origin origin;
	struct cursor raw;
};

/* Of the samples with one id. Places are in bytes from the end of the record's header. */
struct trace_sample_layout {
	uint64_t id;
	uint32_t event;
	uint8_t task, time, cpu;
	/* The end of the fields of a fixed size. 0 if this is no layout. */
	uint8_t end;
	bool has_call_chain;
};

/* A zeroed one can be updated. */
struct trace_sample_decoder {
	/* By the low bits of their ids, which the kernel counts up. */
	VEC(struct trace_sample_layout) layouts;
	uint8_t id_place;
	/* What the meta had at the last update. */
	size_t event_count, id_count;
};

/* Before the first use, and whenever @meta may have grown. It has an event. */
MUST_CHECK struct sonde_error *trace_sample_decoder_update(struct trace_sample_decoder *decoder,
							   const struct meta *meta);
void trace_sample_decoder_free(struct trace_sample_decoder *decoder);

/*
 * Yields what record_decode_sample() would. It returns false for all that is unusual or damaged,
 * and leaves that to the other.
 */
static inline bool trace_sample_decode(const struct trace_sample_decoder *decoder,
				       const struct record *record, struct trace_sample *sample)
{
	struct origin *origin = &sample->origin;
	struct cursor body = record_body(record);
	const uint8_t *head = body.next;

	if (record->swap || !cursor_holds(&body, decoder->id_place + sizeof(origin->id), 1))
		return false;
	memcpy(&origin->id, head + decoder->id_place, sizeof(origin->id));

	const struct trace_sample_layout *layout =
		&decoder->layouts.items[origin->id & (decoder->layouts.count - 1)];
	if (layout->id != origin->id || !layout->end || !cursor_bytes(&body, layout->end))
		return false;
	origin->event = layout->event;
	memcpy(&origin->pid, head + layout->task, sizeof(origin->pid));
	memcpy(&origin->tid, head + layout->task + sizeof(origin->pid), sizeof(origin->tid));
	memcpy(&origin->time_ns, head + layout->time, sizeof(origin->time_ns));
	memcpy(&origin->cpu, head + layout->cpu, sizeof(origin->cpu));
	if (layout->has_call_chain)
		cursor_array(&body, cursor_u64(&body), sizeof(uint64_t));
	sample->raw = cursor_split(&body, cursor_u32(&body));
	return !body.failed;
}
