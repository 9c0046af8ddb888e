#include "analysis/c2c_samples.h"

#include "analysis/profile_keys.h"
#include "perfdata/reader.h"

static uint64_t hash_state(struct task task)
{
	return hash_combine(hash_u64(task.tid), (uintptr_t)task.user_space);
}

static bool equal_state(struct task a, struct task b)
{
	return a.pid == b.pid && a.tid == b.tid && a.comm == b.comm &&
	       a.user_space == b.user_space && a.kernel_space == b.kernel_space;
}

DEFINE_MAP(task_state_map, struct task, uint32_t, hash_state, equal_state)

struct collector {
	const struct recording *recording;
	const struct profile_filter *filter;
	struct memory_samples *samples;
	struct task_state_map task_index;
	uint64_t first_sample_ns;
};

static void collector_free(struct collector *collector)
{
	task_state_map_free(&collector->task_index);
}

static bool samples_memory(const struct meta_event *event)
{
	const uint64_t needed = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;

	return (event->attr.sample_type & needed) == needed;
}

static struct sonde_error *check_events(const struct recording *recording)
{
	vec_for_each (event, &recording->meta->events)
		if (samples_memory(event))
			return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED,
			 "%s has no memory samples\nrecord them with 'sonde c2c record'",
			 reader_name(recording->reader));
}

static struct sonde_error *keep_sample(struct collector *collector, const struct sample *sample,
				       struct task task)
{
	struct memory_samples *samples = collector->samples;
	bool in_kernel = sample->cpu_mode == PERF_RECORD_MISC_KERNEL;
	struct memory_sample kept = {
		.data = data_identify(&task, sample->address),
		.address = sample->address,
		.ip = in_kernel || sample->cpu_mode == PERF_RECORD_MISC_USER ? sample->ip : 0,
		.time_ns = sample->origin.time_ns,
		.data_source = sample->data_source,
		.latency_cycles = MIN(sample->weight, UINT32_MAX),
		.cpu = sample->origin.cpu,
		.in_kernel = in_kernel,
	};

	TRY_INDEX(task_state_map, &collector->task_index, task, &samples->tasks, &kept.task, task);
	c2c_counts_add(&samples->total, data_source_decode(kept.data_source), kept.latency_cycles);
	return vec_push(&samples->list, kept);
}

static struct sonde_error *take_sample(struct collector *collector, const struct sample *sample)
{
	const struct recording *recording = collector->recording;
	const struct origin *origin = &sample->origin;
	struct task task = replay_task(recording->replay, origin->pid, origin->tid, MOMENT_LATEST);

	task.comm = task.comm ?: UNKNOWN_NAME;
	collector->first_sample_ns = MIN(collector->first_sample_ns, origin->time_ns);
	if (!samples_memory(&recording->meta->events.items[origin->event]) ||
	    !filter_accepts_origin(collector->filter, origin, collector->first_sample_ns) ||
	    !filter_accepts_name(&collector->filter->comms, task.comm))
		return NULL;
	if (data_source_decode(sample->data_source).operation == OPERATION_OTHER)
		collector->samples->other_operations++;
	else if (!sample->address)
		collector->samples->without_address++;
	else
		return keep_sample(collector, sample, task);
	return NULL;
}

struct sonde_error *memory_samples_read(struct recording *recording,
					const struct profile_filter *filter,
					struct memory_samples *samples, struct quality *quality)
{
	CLEANUP(collector_free)
	struct collector collector = { recording, filter, samples, .first_sample_ns = UINT64_MAX };
	struct sample sample;
	bool found;

	TRY(check_events(recording));
	for (;;) {
		TRY(recording_next_sample(recording, &sample, &found));
		if (!found)
			return NULL;
		if (sample.origin.event == NO_EVENT) {
			quality->stray_samples++;
			continue;
		}
		quality->samples++;
		TRY(take_sample(&collector, &sample));
	}
}

void memory_samples_free(struct memory_samples *samples)
{
	vec_free(&samples->list);
	vec_free(&samples->tasks);
}
