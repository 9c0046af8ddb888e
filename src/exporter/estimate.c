#include "exporter/estimate.h"

#include "count/scale.h"

/* In time on a CPU. The kernel rotates events every 1 to 10 ms. */
#define SHORTEST_INTERVAL_NS (250 * NS_PER_MS)

struct sonde_error *estimate_init(struct estimate *estimate, const struct count_layout *layout)
{
	TRY(vec_resize(&estimate->told, layout->events->request_count));
	return ledger_init(&estimate->ledger, layout, 0);
}

void estimate_free(struct estimate *estimate)
{
	ledger_free(&estimate->ledger);
	vec_free(&estimate->told);
}

static bool is_ripe(const struct sonde_reading *last, const struct sonde_reading *now, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (now[i].enabled_ns >= last[i].enabled_ns + SHORTEST_INTERVAL_NS)
			return true;
	return false;
}

/* The events at one place end their intervals together, as those of different core types must. */
static struct sonde_error *close_ripe_intervals(struct ledger *ledger,
						const struct sonde_reading *readings)
{
	size_t width = ledger->layout->events->events.count;
	CLEANUP(vec_free) reading_vec ends = { 0 };

	for (size_t first = 0; first < ledger->last.count; first += width) {
		if (!is_ripe(&ledger->last.items[first], &readings[first], width))
			continue;
		if (!ends.count)
			TRY(vec_append(&ends, ledger->last.items, ledger->last.count));
		memcpy(&ends.items[first], &readings[first], width * sizeof(*readings));
	}
	return ends.count ? ledger_update(ledger, ends.items, 0) : NULL;
}

struct sonde_error *estimate_update(struct estimate *estimate, const struct sonde_reading *readings,
				    struct sonde_reading *gains)
{
	struct ledger *ledger = &estimate->ledger;

	TRY(close_ripe_intervals(ledger, readings));
	TRY(ledger_preview(ledger, readings));
	/* With no split, both tables have one row for each request. */
	for (size_t i = 0; i < estimate->told.count; i++) {
		struct sonde_count sum = ledger->total.rows.items[i].count;

		count_add(&sum, ledger->interval.rows.items[i].count);
		gains[i] = reading_advance(
			&estimate->told.items[i],
			(struct sonde_reading){ sum.value, sum.enabled_ns, sum.running_ns });
	}
	return NULL;
}
