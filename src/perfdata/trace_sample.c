#include "perfdata/trace_sample.h"

#define NEEDED_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW)
#define ID_FIELDS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)
#define SKIPPED_FIELDS                                                                    \
	(PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD | \
	 PERF_SAMPLE_CALLCHAIN)

/* The place of @wanted in a sample with @fields, or for 0 the end of those of a fixed size. */
static uint8_t place_of(uint64_t fields, uint64_t wanted)
{
	static const uint64_t words[] = {
		PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
		PERF_SAMPLE_TIME,       PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
		PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU,  PERF_SAMPLE_PERIOD,
	};
	uint8_t place = 0;

	for (size_t i = 0; i < ARRAY_SIZE(words) && !(words[i] & fields & wanted); i++)
		place += fields & words[i] ? sizeof(uint64_t) : 0;
	return place;
}

static bool is_usual(uint64_t fields, uint8_t id_place)
{
	return __builtin_popcountll(fields & ID_FIELDS) == 1 &&
	       place_of(fields, ID_FIELDS) == id_place &&
	       (fields & ~(uint64_t)(ID_FIELDS | SKIPPED_FIELDS)) == NEEDED_FIELDS;
}

/* Of two ids that share a place, one is left without a layout. */
static void add_layout(struct trace_sample_decoder *decoder, uint64_t id, uint32_t event,
		       uint64_t fields)
{
	decoder->layouts.items[id & (decoder->layouts.count - 1)] = (struct trace_sample_layout){
		id,
		event,
		place_of(fields, PERF_SAMPLE_TID),
		place_of(fields, PERF_SAMPLE_TIME),
		place_of(fields, PERF_SAMPLE_CPU),
		place_of(fields, 0),
		fields & PERF_SAMPLE_CALLCHAIN,
	};
}

struct sonde_error *trace_sample_decoder_update(struct trace_sample_decoder *decoder,
						const struct meta *meta)
{
	uint64_t first_fields = meta->events.items[0].attr.sample_type;

	if (decoder->event_count == meta->events.count &&
	    decoder->id_count == meta->event_of_id.count)
		return NULL;
	decoder->layouts.count = 0;
	/* A map's capacity is a power of two. */
	TRY(vec_resize(&decoder->layouts, MAX(2 * meta->event_of_id.capacity, 1)));
	decoder->id_place = place_of(first_fields, ID_FIELDS);
	map_for_each (entry, &meta->event_of_id) {
		uint64_t fields = meta->events.items[entry->value].attr.sample_type;

		if (first_fields & ID_FIELDS && is_usual(fields, decoder->id_place))
			add_layout(decoder, entry->key, entry->value, fields);
	}
	decoder->event_count = meta->events.count;
	decoder->id_count = meta->event_of_id.count;
	return NULL;
}

void trace_sample_decoder_free(struct trace_sample_decoder *decoder)
{
	vec_free(&decoder->layouts);
}
