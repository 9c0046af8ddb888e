#include "views/c2c/samples.h"

#include "base/index.h"
#include "perfdata/file/reader.h"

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

static struct sonde_error *take_sample(struct memory_samples *samples,
				       struct task_state_map *task_index,
				       const struct named_sample *sample)
{
	struct data_source source = data_source_decode(sample->data_source);

	if (source.operation == OPERATION_OTHER || !sample->data_address) {
		++*(source.operation == OPERATION_OTHER ? &samples->other_operations
							: &samples->without_address);
		return NULL;
	}

	struct memory_sample kept = {
		.data = data_identify(&sample->task, sample->data_address),
		.address = sample->data_address,
		.code = sample->sites[0],
		.time_ns = sample->origin.time_ns,
		.source = source,
		.latency_cycles = MIN(sample->weight, UINT32_MAX),
		.cpu = sample->origin.cpu,
	};

	TRY_INDEX(task_state_map, task_index, sample->task, &samples->tasks, &kept.task,
		  sample->task);
	c2c_counts_add(&samples->total, source, kept.latency_cycles);
	return vec_push(&samples->list, kept);
}

struct sonde_error *memory_samples_read(struct recording *recording, struct memory_samples *samples)
{
	CLEANUP(task_state_map_free) struct task_state_map task_index = { 0 };

	samples->options.leaf_only = samples->options.ignore_totals = true;
	TRY(check_events(recording));
	TRY(sample_stream_new(recording, &samples->options, &samples->stream));
	for (const struct named_sample *sample;;) {
		TRY(sample_stream_next(samples->stream, &sample));
		if (!sample)
			return NULL;
		if (samples_memory(&recording->meta->events.items[sample->origin.event]))
			TRY(take_sample(samples, &task_index, sample));
	}
}

void memory_samples_free(struct memory_samples *samples)
{
	sample_stream_freep(&samples->stream);
	vec_free(&samples->list);
	vec_free(&samples->tasks);
}
