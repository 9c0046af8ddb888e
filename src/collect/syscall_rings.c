#include "collect/syscall_rings.h"

#include "capture/own_activity.h"
#include "capture/tracing_data.h"
#include "event/tracepoint.h"
#include "perfdata/syscall_tracker.h"

enum {
	LARGEST_RING_BYTES = 16 << 20,
	ALL_RINGS_BYTES = 256 << 20,
	/* Three times what a thread that does nothing but call can write. */
	MOST_BYTES_PER_MS = 1 << 20,
};

/* The payload has the thread, and its process is known if the thread's birth or attaching was seen.
 */
static bool needs_task_fields(const struct scope *scope)
{
	return scope_is_system_wide(scope) || !own_activity_has_kernel_ids();
}

static struct sonde_error *add_event(struct syscall_rings *rings,
				     const struct capture_options *options, const char *name)
{
	const struct perf_event_attr *model = &options->events->events.items[0].attr;
	CLEANUP(buffer_free) struct buffer root = { 0 };
	size_t index = rings->events.request_count++;
	uint64_t id;

	TRY(tracepoint_find_root(options->machine, &root));
	TRY(tracepoint_read_id(options->machine, buffer_string(&root), name, &id));

	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = id,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW |
			       (needs_task_fields(options->scope) ? PERF_SAMPLE_TID : 0),
		.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
		.disabled = 1,
		.inherit = model->inherit,
		.enable_on_exec = model->enable_on_exec,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = index == 0;
	return vec_push(&rings->events.events,
			(struct event){ name, .attr = attr, .leader = index, .request = index,
					.scale = 1, .unit = "" });
}

static struct sonde_error *open_sampler(struct syscall_rings *rings,
					const struct capture_options *options, size_t ring_bytes)
{
	sampler_close(&rings->sampler);
	event_list_free(&rings->events);
	rings->sampler = (struct sampler){ 0 };
	TRY(add_event(rings, options, SYSCALL_ENTER_EVENT));
	TRY(add_event(rings, options, SYSCALL_EXIT_EVENT));
	return sampler_open(
		&rings->sampler,
		&(struct sampler_options){ .events = &rings->events,
					   .scope = options->scope,
					   .machine = options->machine,
					   .workload_pid = workload_pid(options->workload),
					   .ring_bytes = ring_bytes,
					   .omits_ids = true,
					   .notes = options->notes });
}

/* A size that nobody asked for gives way to what the user may lock. */
static struct sonde_error *open_large(struct syscall_rings *rings,
				      const struct capture_options *options, size_t cpu_count)
{
	size_t ring_bytes = LARGEST_RING_BYTES;

	if (options->ring_bytes)
		return open_sampler(rings, options, options->ring_bytes);
	while ((uint64_t)ring_bytes * cpu_count > ALL_RINGS_BYTES)
		ring_bytes /= 2;
	return error_discard(open_sampler(rings, options, ring_bytes))
		       ? open_sampler(rings, options, 0)
		       : NULL;
}

struct sonde_error *syscall_rings_open(struct syscall_rings *rings,
				       const struct capture_options *options, size_t cpu_count)
{
	struct trace_format format;

	TRY(open_large(rings, options, cpu_count));
	TRY(sampler_describe(&rings->sampler, &rings->meta));
	TRY(tracing_data_collect(options->machine, &rings->meta));
	if (!trace_format_of_event(&rings->meta, rings->meta.events.items, &format) ||
	    !trace_format_field(&format, "common_type", &rings->event_field) ||
	    !trace_format_field(&format, "common_pid", &rings->thread_field))
		return error_new(SONDE_ERROR_FORMAT,
				 "cannot read the format of " SYSCALL_ENTER_EVENT);
	vec_for_each (place, &rings->sampler.sampled.places.list)
		TRY(index_map_set(&rings->process_of_thread, place->tid, place->pid));
	return order_new(&rings->meta, &rings->order);
}

void syscall_rings_close(struct syscall_rings *rings)
{
	index_map_free(&rings->process_of_thread);
	order_free(rings->order);
	meta_free(&rings->meta);
	sampler_close(&rings->sampler);
	event_list_free(&rings->events);
}

int syscall_rings_round_ms(const struct syscall_rings *rings)
{
	return MAX((int)(vec_last(&rings->sampler.rings)->ring.size_bytes / MOST_BYTES_PER_MS), 1);
}

struct sonde_error *syscall_rings_drain(struct syscall_rings *rings)
{
	vec_for_each (cpu, &rings->sampler.rings) {
		const struct perf_event_header *header;

		if (!cpu->fds.count)
			continue;
		ring_begin(&cpu->ring);
		while ((header = ring_next(&cpu->ring, rings->scratch))) {
			struct record record = record_from_header(header);
			uint64_t lost = 0;

			if (record.type == PERF_RECORD_LOST)
				TRY(record_decode_lost(&record, &lost));
			rings->reported_lost += lost;
			rings->samples += record.type == PERF_RECORD_SAMPLE;
			TRY(order_push(rings->order, &record));
		}
	}
	return order_push(rings->order, &(struct record){ RECORD_FINISHED_ROUND });
}

struct sonde_error *syscall_rings_finish(struct syscall_rings *rings)
{
	uint64_t reading[3];

	TRY(sampler_disable(&rings->sampler));
	/* The kernel counts each hit, whatever becomes of its sample. */
	vec_for_each (fd, &rings->sampler.sampled.fds.fds)
		if (*fd >= 0 && read(*fd, reading, sizeof(reading)) > 0)
			rings->hits += reading[0];
	TRY(syscall_rings_drain(rings));
	order_finish(rings->order);
	return NULL;
}

static struct sonde_error *decode_sample(struct syscall_rings *rings, const struct record *record,
					 struct sample *sample)
{
	struct origin *origin = &sample->origin;

	TRY(record_decode_sample(&rings->meta, record, sample));

	struct cursor raw = sample->raw;

	origin->event = trace_field_number(&rings->event_field, &raw) !=
			rings->meta.events.items[0].attr.config;
	if (origin->tid != NO_PID)
		return NULL;
	origin->tid = (int32_t)trace_field_number(&rings->thread_field, &raw);

	const uint32_t *pid = index_map_find(&rings->process_of_thread, origin->tid);

	origin->pid = pid ? (int32_t)*pid : origin->tid;
	return NULL;
}

struct sonde_error *syscall_rings_next(struct syscall_rings *rings, struct record *record,
				       struct sample *sample)
{
	struct task_record fork;
	uint64_t time_ns;

	if (!order_pop(rings->order, record, &time_ns))
		*record = (struct record){ 0 };
	if (record->type == PERF_RECORD_SAMPLE)
		return decode_sample(rings, record, sample);
	if (record->type != PERF_RECORD_FORK)
		return NULL;
	TRY(record_decode_task(record, &fork));
	return index_map_set(&rings->process_of_thread, fork.tid, fork.pid);
}

uint64_t syscall_rings_lost(const struct syscall_rings *rings)
{
	uint64_t missing = rings->hits - MIN(rings->hits, rings->samples);

	return MAX(rings->reported_lost, missing) + order_late_count(rings->order);
}
