#include "replay/totals.h"

struct sonde_error *totals_advance(struct totals *totals, const struct meta *meta,
				   const struct sample *sample, size_t index,
				   struct increase *increase)
{
	const struct perf_event_attr *attr = &meta->events.items[sample->origin.event].attr;
	struct sample_counter counter = sample_counter(sample, attr->read_format, index);
	const uint32_t *event = index_map_find(&meta->event_of_id, counter.id);
	struct counter_key key = { counter.id, attr->inherit ? sample->origin.tid : 0 };
	struct totals_entry *total;

	TRY(totals_insert(totals, key, &total, NULL));
	increase->event = event ? *event : sample->origin.event;
	/* A total that fell belongs to a new thread with an old id. */
	increase->period = counter.value - (counter.value < total->value ? 0 : total->value);
	total->value = counter.value;
	return NULL;
}
