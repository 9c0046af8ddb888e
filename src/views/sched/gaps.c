#include "views/sched/gaps.h"

#include "os/cpu_set.h"

static struct sonde_error *add_cpu(struct sched_gap_finder *finder, uint32_t cpu)
{
	if (likely(cpu < finder->cpus.count))
		return NULL;
	if (cpu >= CPU_SET_LIMIT)
		return error_new(SONDE_ERROR_FORMAT,
				 "an event is on CPU %u, and the limit is %d CPUs", cpu,
				 CPU_SET_LIMIT);
	TRY(vec_resize(&finder->history->cpus, cpu + 1));
	return vec_resize(&finder->cpus, cpu + 1);
}

static struct sonde_error *add_gap(struct sched_gap_finder *finder, uint32_t cpu, uint64_t start_ns,
				   uint64_t end_ns)
{
	struct sched_gap gap = { start_ns, MAX(end_ns, start_ns + 1) };

	return vec_push(&finder->history->cpus.items[cpu].gaps, gap);
}

static struct sonde_error *see_switch(struct sched_gap_finder *finder,
				      const struct sched_digest *sample, uint64_t time_ns)
{
	struct sched_cpu_watch *watch = &finder->cpus.items[sample->cpu];
	bool is_first = !finder->history->cpus.items[sample->cpu].switches++;

	if (!is_first && !watch->lost_since_switch && watch->running_tid != sample->current_tid) {
		finder->mismatches++;
		TRY(add_gap(finder, sample->cpu, watch->switched_ns, time_ns));
	}
	watch->switched_ns = time_ns;
	watch->running_tid = sample->subject_tid;
	watch->lost_since_switch = false;
	return NULL;
}

FLATTEN struct sonde_error *sched_gaps_see_sample(struct sched_gap_finder *finder,
						  const struct sched_digest *sample,
						  uint64_t time_ns)
{
	if (sample->cpu == NO_CPU)
		return NULL;
	TRY(add_cpu(finder, sample->cpu));

	struct sched_cpu_watch *watch = &finder->cpus.items[sample->cpu];
	watch->previous_ns = watch->latest_ns;
	watch->latest_ns = time_ns;
	watch->latest_offset = sample->offset;
	TRY(index_map_set(&finder->cpu_of_id, sample->id, sample->cpu));
	return sample->has_fact && sample->kind == SCHED_SWITCH
		       ? see_switch(finder, sample, time_ns)
		       : NULL;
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
	return add_gap(finder, origin.cpu, latest_is_behind ? watch->previous_ns : watch->latest_ns,
		       origin.time_ns);
}

/* A ring that is still full at the end has had no room to say so. */
static bool may_lack_its_end(const struct sched_gap_finder *finder, uint32_t cpu)
{
	if (finder->total_lost <= finder->reported_lost)
		return false;
	vec_for_each (id, &finder->ids_with_losses) {
		const uint32_t *place = index_map_find(&finder->cpu_of_id, *id);

		if (!place || *place == cpu)
			return true;
	}
	return false;
}

static int compare_gaps(const void *a, const void *b)
{
	return COMPARE(((const struct sched_gap *)a)->start_ns,
		       ((const struct sched_gap *)b)->start_ns);
}

static void merge_gaps(sched_gap_vec *gaps)
{
	size_t kept = 0;

	vec_sort(gaps, compare_gaps);
	vec_for_each (gap, gaps) {
		if (kept && gap->start_ns <= gaps->items[kept - 1].end_ns)
			gaps->items[kept - 1].end_ns =
				MAX(gaps->items[kept - 1].end_ns, gap->end_ns);
		else
			gaps->items[kept++] = *gap;
	}
	gaps->count = kept;
}

struct sonde_error *sched_gaps_finish(struct sched_gap_finder *finder, bool is_cut_short)
{
	struct sched_history *history = finder->history;

	for (uint32_t cpu = 0; cpu < finder->cpus.count; cpu++) {
		uint64_t latest_ns = finder->cpus.items[cpu].latest_ns;
		sched_gap_vec *gaps = &history->cpus.items[cpu].gaps;

		if (latest_ns && (is_cut_short || may_lack_its_end(finder, cpu)))
			TRY(add_gap(finder, cpu, latest_ns, UINT64_MAX));
		merge_gaps(gaps);
		TRY(vec_append(&history->gaps, gaps->items, gaps->count));
	}
	merge_gaps(&history->gaps);
	return NULL;
}

void sched_gap_finder_free(struct sched_gap_finder *finder)
{
	vec_free(&finder->cpus);
	index_map_free(&finder->cpu_of_id);
	vec_free(&finder->ids_with_losses);
}
