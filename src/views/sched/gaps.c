#include "views/sched/gaps.h"

static struct sonde_error *add_cpu(struct sched_gap_finder *finder, uint32_t cpu)
{
	if (likely(cpu < finder->cpus.count))
		return NULL;
	TRY(sched_check_cpu(cpu));
	TRY(vec_resize(&finder->history->cpus, cpu + 1));
	return vec_resize(&finder->cpus, cpu + 1);
}

/* Gaps are found in about the order of their ends, so few have to move. */
static struct sonde_error *merge_gap(sched_gap_vec *gaps, struct sched_gap gap)
{
	size_t first = PARTITION_POINT(i, gaps->count, gaps->items[i].end_ns < gap.start_ns);
	size_t end = PARTITION_POINT(i, gaps->count, gaps->items[i].start_ns <= gap.end_ns);

	if (first < end) {
		gap.start_ns = MIN(gap.start_ns, gaps->items[first].start_ns);
		gap.end_ns = MAX(gap.end_ns, gaps->items[end - 1].end_ns);
	}
	return vec_splice(gaps, first, end - first, &gap, 1);
}

struct sonde_error *sched_gaps_add(struct sched_gap_finder *finder, uint32_t cpu, uint64_t start_ns,
				   uint64_t end_ns)
{
	struct sched_gap gap = { start_ns, MAX(end_ns, start_ns + (start_ns < UINT64_MAX)) };

	TRY(merge_gap(&finder->history->cpus.items[cpu].gaps, gap));
	return merge_gap(&finder->history->gaps, gap);
}

static struct sonde_error *see_switch(struct sched_gap_finder *finder,
				      struct sched_cpu_watch *watch,
				      const struct sched_digest *sample)
{
	if (unlikely(watch->running_tid != sample->current_tid) && watch->switches &&
	    !watch->lost_since_switch) {
		finder->mismatches++;
		TRY(sched_gaps_add(finder, sample->cpu, watch->switched_ns, sample->time_ns));
	}
	watch->switches++;
	watch->switched_before_ns = watch->switched_ns;
	watch->switched_ns = sample->time_ns;
	watch->running_tid = sample->subject_tid;
	watch->lost_since_switch = false;
	return NULL;
}

static struct sonde_error *see_id(struct sched_gap_finder *finder, uint64_t id, uint16_t cpu)
{
	struct recent_id *recent = &finder->recent_ids[id % SCHED_RECENT_IDS];
	struct index_map_entry *entry;
	bool added;

	if (likely(recent->is_set && recent->id == id &&
		   (recent->cpu == SCHED_NO_CPU || recent->cpu == cpu)))
		return NULL;
	TRY(index_map_insert(&finder->cpu_of_id, id, &entry, &added));
	entry->value = added || entry->value == cpu ? cpu : SCHED_NO_CPU;
	*recent = (struct recent_id){ id, entry->value, true };
	return NULL;
}

struct sonde_error *sched_gaps_see_samples(struct sched_gap_finder *finder,
					   const struct sched_digest *samples, size_t count)
{
	for (const struct sched_digest *sample = samples; sample < samples + count; sample++) {
		/* This is their first reader since another core made them. */
		__builtin_prefetch((const char *)sample + 16 * CACHE_LINE_BYTES);
		if (unlikely(sample->cpu >= finder->cpus.count)) {
			if (sample->cpu == SCHED_NO_CPU)
				continue;
			TRY(add_cpu(finder, sample->cpu));
		}
		TRY(see_id(finder, sample->id, sample->cpu));

		struct sched_cpu_watch *watch = &finder->cpus.items[sample->cpu];
		watch->previous_ns = watch->latest_ns;
		watch->latest_ns = sample->time_ns;
		watch->latest_offset = sample->offset;
		if (sample->kind == SCHED_SWITCH)
			TRY(see_switch(finder, watch, sample));
	}
	return NULL;
}

struct sonde_error *sched_gaps_see_loss(struct sched_gap_finder *finder, const struct meta *meta,
					const struct record *record, struct sched_event *event)
{
	struct origin origin;
	uint64_t count;

	*event = (struct sched_event){ .kind = SCHED_LOSS };
	TRY(record_decode_lost(record, &count));
	TRY(record_decode_origin(meta, record, &origin));
	if (!count)
		return NULL;
	if (!origin.time_ns || origin.cpu == NO_CPU) {
		finder->total_lost += count;
		return vec_push(&finder->ids_with_losses, origin.id);
	}
	TRY(add_cpu(finder, origin.cpu));

	/* The sample that the kernel writes behind a loss can have the earlier time stamp. */
	struct sched_cpu_watch *watch = &finder->cpus.items[origin.cpu];
	bool latest_is_behind = watch->latest_offset >= record->offset;

	finder->reported_lost += count;
	watch->lost_since_switch = true;
	event->time_ns = origin.time_ns;
	event->cpu = origin.cpu;
	event->lost_count = MIN(count, UINT32_MAX);
	return sched_gaps_add(finder, origin.cpu,
			      latest_is_behind ? watch->previous_ns : watch->latest_ns,
			      origin.time_ns);
}

/* A gap starts at its CPU's latest switch, or at one of the two latest samples. */
uint64_t sched_gaps_known_until(const struct sched_gap_finder *finder, size_t cpu_count)
{
	uint64_t known_ns = UINT64_MAX;
	size_t seen = 0;

	vec_for_each (watch, &finder->cpus) {
		if (!watch->latest_ns)
			continue;
		seen++;
		known_ns = MIN(known_ns, watch->switched_before_ns);
	}
	return seen < cpu_count ? 0 : known_ns;
}

/* A ring that is still full at the end has had no room to say so. */
static bool may_lack_its_end(const struct sched_gap_finder *finder, uint32_t cpu)
{
	if (finder->total_lost <= finder->reported_lost)
		return false;
	vec_for_each (id, &finder->ids_with_losses) {
		const uint32_t *place = index_map_find(&finder->cpu_of_id, *id);

		if (!place || *place == cpu || *place == SCHED_NO_CPU)
			return true;
	}
	return false;
}

struct sonde_error *sched_gaps_finish(struct sched_gap_finder *finder, bool is_cut_short)
{
	for (uint32_t cpu = 0; cpu < finder->cpus.count; cpu++) {
		uint64_t latest_ns = finder->cpus.items[cpu].latest_ns;

		finder->history->cpus.items[cpu].switches = finder->cpus.items[cpu].switches;
		if (latest_ns && (is_cut_short || may_lack_its_end(finder, cpu)))
			TRY(sched_gaps_add(finder, cpu, latest_ns, UINT64_MAX));
	}
	return NULL;
}

void sched_gap_finder_free(struct sched_gap_finder *finder)
{
	vec_free(&finder->cpus);
	index_map_free(&finder->cpu_of_id);
	vec_free(&finder->ids_with_losses);
}
