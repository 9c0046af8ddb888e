#include "views/diff/periods.h"

#include "replay/folder_input.h"

/* Periods that differ by less count as equally long. */
#define LEAST_SHORTENING 0.001

static const struct folder_summary *summary_of(const struct compared_recording *one)
{
	return one->recording->folder ? folder_input_summary(one->recording->folder) : NULL;
}

/* Each sample is scaled, so that the noise is too. */
static void scale_profile(struct profile *profile, double factor)
{
	vec_for_each (entry, &profile->entries)
		entry->weight.period = 0;
	vec_for_each (event, &profile->events)
		event->total.period = 0;
	vec_for_each (sample, &profile->samples) {
		struct profile_entry *entry = &profile->entries.items[sample->entry];

		sample->period = (uint64_t)round((double)sample->period * factor);
		entry->weight.period += sample->period;
		profile->events.items[entry->event].total.period += sample->period;
	}
}

/* 0 unless each recording is a period. Two jobs are compared by all that they did. */
static uint64_t find_shortest_ns(const struct comparison *comparison)
{
	uint64_t shortest_ns = UINT64_MAX;

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (one, &comparison->recordings[side])
			shortest_ns =
				summary_of(one) && filter_limits_time(&one->filter)
					? MIN(shortest_ns, summary_of(one)->coverage.covered_ns)
					: 0;
	return shortest_ns;
}

void periods_equalise(struct comparison *comparison)
{
	double shortest_ns = (double)find_shortest_ns(comparison);

	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each (one, &comparison->recordings[side]) {
			const struct folder_summary *summary = summary_of(one);

			if (!summary)
				continue;
			notes_inform(comparison->notes, "%s: %s", side_name(side), summary->title);
			if (comparison->recordings[side].count == 1)
				comparison->titles[side] = summary->title;

			double length_ns = (double)summary->coverage.covered_ns;

			if (!shortest_ns || shortest_ns > length_ns * (1 - LEAST_SHORTENING))
				continue;
			scale_profile(&one->profile, shortest_ns / length_ns);
			notes_warn(
				comparison->notes,
				"%s: the costs of %.0f s are scaled down to %.0f s, the time of the shorter period",
				side_name(side), length_ns / NS_PER_SECOND,
				shortest_ns / NS_PER_SECOND);
		}
	}
}
