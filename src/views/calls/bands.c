/*
 * A slow call stands for itself, since all that are as slow were kept. The fair sample stands for
 * the rest of its band's time, which is known exactly.
 */
#include "views/calls/bands.h"

#include "base/index.h"

/* A call that runs for this long is sampled, however the ticks fall. */
#define LONG_RUN_NS (2 * NS_PER_MS)

enum {
	BINS_PER_BAND = LATENCY_BINS_PER_DOUBLING / 8
};

static size_t band_number(uint64_t duration_ns)
{
	return latency_bin_of(duration_ns) / BINS_PER_BAND;
}

static struct sonde_error *list_bands(const struct latencies *latencies, struct bands *bands)
{
	size_t last = band_number(latencies->max_ns);

	for (size_t number = band_number(latencies->min_ns); number <= last; number++) {
		struct band band = { latency_bin_start(number * BINS_PER_BAND) };

		for (size_t i = 0; i < BINS_PER_BAND; i++) {
			band.calls += latencies->bins[number * BINS_PER_BAND + i];
			band.total_ns += latencies->bin_totals_ns[number * BINS_PER_BAND + i];
		}
		TRY(vec_push(&bands->list, band));
	}
	bands->end_ns = latency_bin_start((last + 1) * BINS_PER_BAND);
	return NULL;
}

static struct band *band_of(const struct bands *bands, const struct kept_call *kept)
{
	return &bands->list.items[band_number(kept->call.duration_ns) -
				  band_number(bands->list.items[0].from_ns)];
}

static struct sonde_error *add_call(const struct call_report *report, const struct kept_call *kept,
				    struct index_map *share_index, struct bands *bands)
{
	struct band *band = band_of(bands, kept);
	uint32_t number = band - bands->list.items, index;
	bool is_short = kept_call_running_ns(kept) < LONG_RUN_NS;
	double weight = kept->is_slow || !band->fair_ns
				? 1
				: (double)(band->total_ns - band->slow_ns) / (double)band->fair_ns;

	if (is_short)
		band->short_ns += weight * (double)kept_call_running_ns(kept);
	for (uint32_t i = 0; i < kept->share_count; i++) {
		const struct call_share *share = &report->shares.items[kept->first_share + i];

		TRY_INDEX(index_map, share_index, pair_key(number, share->node), &bands->shares,
			  &index, (struct band_share){ number, share->node });
		if (is_short && !frame_is_wait(report->nodes.items[share->node].type))
			bands->shares.items[index].sampled_ns += weight * (double)share->sampled_ns;
		else
			bands->shares.items[index].time_ns += weight * (double)share->time_ns;
	}
	return NULL;
}

struct sonde_error *bands_weigh(const struct call_report *report,
				const struct timed_function *function, struct bands *bands)
{
	CLEANUP(index_map_free) struct index_map share_index = { 0 };
	uint32_t wanted = function - report->functions.items;

	TRY(list_bands(&function->latencies, bands));
	vec_for_each (kept, &report->kept) {
		if (kept->call.function != wanted)
			continue;
		if (kept->is_slow)
			band_of(bands, kept)->slow_ns += kept->call.duration_ns;
		else
			band_of(bands, kept)->fair_ns += kept->call.duration_ns;
	}
	vec_for_each (band, &bands->list)
		band->unkept_ns = band->fair_ns ? 0 : band->total_ns - band->slow_ns;
	vec_for_each (kept, &report->kept)
		if (kept->call.function == wanted)
			TRY(add_call(report, kept, &share_index, bands));
	return NULL;
}

void bands_free(struct bands *bands)
{
	vec_free(&bands->list);
	vec_free(&bands->shares);
}
