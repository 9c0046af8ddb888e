#include "capture/capture.h"

#include <stdatomic.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "capture/describe.h"
#include "capture/kernel_code.h"
#include "capture/latecomers.h"
#include "capture/relay.h"
#include "capture/running.h"
#include "capture/sampler.h"
#include "os/process.h"
#include "perfdata/framing.h"

enum {
	/* A program that lives this long has its files opened before it, or its container, ends. */
	POLL_MS = 20,
	HIGHEST_PRIORITY = -20,
	/* With this many threads for each CPU, a single reader may not keep up. */
	CROWD_THREADS = 32,
	COPIES_BYTES = 256 << 20,
	BACKGROUND_COPIES_BYTES = 16 << 20,
};

#define BACKGROUND_MODULES_NS (500 * NS_PER_MS)

enum phase {
	PHASE_SAMPLING,
	/* The last samples are on their way to the disk while the command takes its time to end. */
	PHASE_STOPPED,
};

struct cpu_time {
	uint64_t user_ns;
	uint64_t system_ns;
};

struct capture {
	/* When the delay is over, on the samples' clock. 0 if there is none. */
	uint64_t delayed_until_ns;
	/* That or a collector may leave some out. */
	bool drops_samples;
	struct capture_options options;
	struct sampler sampler;
	struct meta meta;
	struct latecomers latecomers;
	struct files *files;
	struct kernel_code kernel_code;
	/* When that was last brought up to date, on the events' clock. */
	uint64_t kernel_code_ns;

	enum phase phase;
	atomic_bool stop_requested;
	/* The sampling ends before the command has to. */
	atomic_bool spares_command;
	/* Records made up at the start, until the first round takes them. */
	struct buffer opening;
	bool round_has_records, last_round_had_records;
	/* What the processes of -p had used before, if that is known. */
	bool has_time_before;
	struct cpu_time time_before;
	struct child_result result;
	/* The thread that reads the rings, once it has done so, and its priority before that. */
	pid_t reader;
	int own_priority;
	/* How many threads the workload has, and how many call for a relay. */
	int64_t thread_count, crowd_threads;
	/* While there is one, it alone touches the rings. */
	struct relay *relay;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

struct sonde_error *capture_open(const struct capture_options *options, struct capture **result)
{
	CLEANUP(capture_closep) struct capture *capture = calloc(1, sizeof(*capture));

	if (!capture)
		return error_no_memory();
	capture->options = *options;
	capture->drops_samples = options->delay_ns;
	vec_for_each (collector, &options->collectors)
		capture->drops_samples |= (*collector)->keeps_sample || (*collector)->wants_cgroup;
	TRY(files_new(options->is_background ? BACKGROUND_COPIES_BYTES : COPIES_BYTES,
		      &capture->files));
	TRY(sampler_open(&capture->sampler, &(struct sampler_options){
						    .events = options->events,
						    .scope = options->scope,
						    .machine = options->machine,
						    .workload_pid = workload_pid(options->workload),
						    .ring_bytes = options->ring_bytes,
						    .notes = options->notes,
						    .is_background = options->is_background,
					    }));
	TRY(sampler_describe(&capture->sampler, &capture->meta));
	TRY(latecomers_begin(&capture->latecomers, &capture->options, &capture->sampler,
			     &capture->meta));
	TRY(describe_machine(options->machine, &capture->meta));
	vec_for_each (collector, &options->collectors)
		TRY((*collector)
			    ->open(*collector, &capture->options, &capture->sampler, &capture->meta,
				   &capture->opening));
	*result = TAKE(capture);
	return NULL;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	relay_freep(&capture->relay);
	latecomers_free(&capture->latecomers);
	sampler_close(&capture->sampler);
	meta_free(&capture->meta);
	files_free(capture->files);
	kernel_code_free(&capture->kernel_code);
	buffer_free(&capture->opening);
	free(capture);
}

static struct builder builder_for(const struct capture *capture, struct buffer *out)
{
	const struct meta_event *event = &capture->meta.events.items[0];

	return (struct builder){ out, &event->attr, event->ids.count ? event->ids.items[0] : 0 };
}

static struct sonde_error *describe_attached(const struct capture *capture,
					     const struct builder *builder, bool with_data)
{
	CLEANUP(index_map_free) struct index_map described = { 0 };
	struct index_map_entry *entry;
	bool added;

	vec_for_each (place, &capture->sampler.sampled.places.list) {
		TRY(index_map_insert(&described, place->pid, &entry, &added));
		if (added)
			TRY(running_describe_process(builder, place->pid, with_data,
						     capture->options.notes));
	}
	return NULL;
}

static struct sonde_error *describe_running(struct capture *capture)
{
	const struct capture_options *options = &capture->options;
	struct builder builder = builder_for(capture, &capture->opening);
	bool with_kernel = false, with_data = false;
	pid_t pid = workload_pid(options->workload);

	vec_for_each (event, &capture->meta.events) {
		with_kernel |= !event->attr.exclude_kernel;
		with_data |= event->attr.mmap_data;
	}
	if (with_kernel)
		TRY(kernel_code_describe(&capture->kernel_code, &builder, options->notes));
	if (scope_is_attached(options->scope))
		return describe_attached(capture, &builder, with_data);
	if (scope_is_system_wide(options->scope))
		return running_describe_all(&builder, with_data, options->notes);
	return running_describe_thread(&builder, pid, pid);
}

/* False unless processes are all that is measured, and each of them is still there. */
static bool read_attached_time(const struct scope *scope, struct cpu_time *total)
{
	struct process_stat stat;

	vec_for_each (pid, &scope->pids) {
		if (!process_stat_read(*pid, &stat))
			return false;
		total->user_ns += stat.user_ns;
		total->system_ns += stat.system_ns;
	}
	return scope->pids.count && !scope->tids.count && !scope->app;
}

static struct sonde_error *announce_mappings(const struct capture *capture)
{
	const struct buffer *opening = &capture->opening;
	struct record record;

	for (struct cursor rest = cursor_over(opening->bytes.items, opening->bytes.count);
	     framing_next(&rest, &record) == FRAMING_WHOLE;)
		if (record.type == PERF_RECORD_MMAP2)
			vec_for_each (collector, &capture->options.collectors)
				TRY((*collector)->follow(*collector, &record));
	return NULL;
}

struct sonde_error *capture_start(struct capture *capture)
{
	/* In this order, a mapping made meanwhile is reported twice rather than never. */
	TRY(capture->options.is_background ? sampler_enable_tracking(&capture->sampler)
					   : sampler_enable(&capture->sampler));
	workload_limit(capture->options.workload, capture->options.duration_ns);
	capture->has_time_before =
		read_attached_time(capture->options.scope, &capture->time_before);
	TRY(describe_running(capture));
	TRY(announce_mappings(capture));
	vec_for_each (collector, &capture->options.collectors)
		TRY((*collector)->start(*collector));
	if (capture->options.delay_ns)
		capture->delayed_until_ns = clock_monotonic_ns() + capture->options.delay_ns;
	return workload_release(capture->options.workload);
}

/* Before Linux 5.12, or when the file's first page is not in memory, the kernel gives no ID. */
static struct sonde_error *take_mapping(struct capture *capture, const struct record *record,
					struct buffer *out)
{
	struct mmap_record mapping;
	struct origin origin;

	TRY(record_decode_mmap(record, &mapping));
	TRY(record_decode_origin(&capture->meta, record, &origin));
	/* Beside a hardware trace, times are on a clock that cannot be read from here. */
	if (origin.time_ns && !capture->meta.events.items[0].attr.use_clockid)
		origin.time_ns = clock_monotonic_ns();
	TRY(files_hold(capture->files, &mapping, origin.time_ns));

	size_t begin = out->bytes.count;

	build_moved_mmap(out, record, &mapping);
	if (!out->failed)
		build_set_identity(out->bytes.items + begin, &mapping);
	if (capture->options.on_mapping && mapping.executable && !mapping.in_kernel)
		TRY(capture->options.on_mapping(capture->options.context, &mapping));
	return NULL;
}

/* A copy lies between two words: the space that it takes, and how much of that is filled. */
static struct sonde_error *take_trimmed_sample(const struct capture *capture,
					       const struct record *record, struct buffer *out)
{
	struct sample sample;
	uint64_t space_bytes;

	TRY(record_decode_sample(&capture->meta, record, &sample));
	if (!sample.user_stack) {
		buffer_append(out, record->bytes, record->size_bytes);
		return NULL;
	}
	const uint8_t *body = record->bytes + sizeof(struct perf_event_header);
	const uint8_t *space_field = sample.user_stack - sizeof(space_bytes);
	memcpy(&space_bytes, space_field, sizeof(space_bytes));
	const uint8_t *end = record->bytes + record->size_bytes;
	/* Under a relay, the word may have changed since it was checked. */
	const uint8_t *rest =
		sample.user_stack + MIN(space_bytes, (uint64_t)(end - sample.user_stack));
	size_t kept_bytes = ALIGN_UP(MAX(sample.user_stack_bytes, 1), sizeof(uint64_t));
	size_t begin = build_begin(out, record->type, record->misc);

	buffer_append(out, body, space_field - body);
	build_u64(out, kept_bytes);
	buffer_append(out, sample.user_stack, kept_bytes);
	buffer_append(out, rest, end - rest);
	build_end(out, begin);
	return NULL;
}

static struct sonde_error *announce_fork(const struct capture *capture, const struct record *record)
{
	struct task_record fork;

	TRY(record_decode_task(record, &fork));
	if (fork.pid == fork.parent_pid)
		return NULL;
	return capture->options.on_fork(capture->options.context, fork.parent_pid, fork.pid);
}

static struct sonde_error *copy_record(void *context, const struct record *record,
				       struct buffer *out)
{
	const struct capture *capture = context;

	if (record->type == PERF_RECORD_SAMPLE && capture->options.trim_stacks)
		return take_trimmed_sample(capture, record, out);
	buffer_append(out, record->bytes, record->size_bytes);
	return NULL;
}

static struct sonde_error *take_record(struct capture *capture, const struct record *record,
				       struct buffer *out)
{
	if (record->type == PERF_RECORD_MMAP2)
		return take_mapping(capture, record, out);
	if (record->type == PERF_RECORD_FORK && capture->options.on_fork)
		TRY(announce_fork(capture, record));
	return copy_record(capture, record, out);
}

bool capture_wants_cgroup(const struct capture_options *options, uint64_t cgroup_id)
{
	vec_for_each (collector, &options->collectors)
		if ((*collector)->wants_cgroup &&
		    !(*collector)->wants_cgroup(*collector, cgroup_id))
			return false;
	return true;
}

static bool keeps_sample(const struct capture *capture, const struct sample *sample)
{
	uint64_t time_ns = sample->origin.time_ns;

	vec_for_each (collector, &capture->options.collectors)
		if ((*collector)->keeps_sample && !(*collector)->keeps_sample(*collector, time_ns))
			return false;
	return time_ns >= capture->delayed_until_ns &&
	       capture_wants_cgroup(&capture->options, sample->cgroup_id);
}

static struct sonde_error *take_from_ring(struct capture *capture, const struct record *given,
					  struct buffer *out)
{
	struct record own = *given, *record = &own;

	TRY(latecomers_relabel(&capture->latecomers, record));
	if (unlikely(capture->drops_samples) && record->type == PERF_RECORD_SAMPLE) {
		struct sample sample;

		TRY(record_decode_sample(&capture->meta, record, &sample));
		if (!keeps_sample(capture, &sample))
			return NULL;
	}
	capture->thread_count +=
		(record->type == PERF_RECORD_FORK) - (record->type == PERF_RECORD_EXIT);
	vec_for_each (collector, &capture->options.collectors)
		TRY((*collector)->follow(*collector, record));
	return take_record(capture, record, out);
}

static struct sonde_error *take_opening(struct capture *capture, struct buffer *out)
{
	struct cursor rest =
		cursor_over(capture->opening.bytes.items, capture->opening.bytes.count);
	struct record record;

	while (framing_next(&rest, &record) == FRAMING_WHOLE)
		TRY(take_record(capture, &record, out));
	buffer_free(&capture->opening);
	return capture->options.is_background ? sampler_enable(&capture->sampler) : NULL;
}

static struct sonde_error *take_from_cpu(void *capture, struct cpu_ring *cpu,
					 const struct record *record, struct buffer *out)
{
	uint64_t lost = 0;

	if (record->type == PERF_RECORD_LOST)
		TRY(record_decode_lost(record, &lost));
	cpu->reported_lost += lost;
	return take_from_ring(capture, record, out);
}

static struct sonde_error *take_news(struct capture *capture, struct buffer *out)
{
	if (capture->relay)
		return relay_take(capture->relay, take_from_cpu, out);
	vec_for_each (cpu, &capture->sampler.rings) {
		const struct perf_event_header *header;

		if (!cpu->fds.count)
			continue;
		ring_begin(&cpu->ring);
		while ((header = ring_next(&cpu->ring, capture->scratch))) {
			struct record record = record_from_header(header);

			TRY(take_from_cpu(capture, cpu, &record, out));
		}
	}
	return NULL;
}

static struct sonde_error *take_last_news(struct capture *capture, struct buffer *out)
{
	if (capture->relay) {
		relay_stop(capture->relay);
		TRY(take_news(capture, out));
		relay_free(TAKE(capture->relay));
	}
	return take_news(capture, out);
}

/* 0 for a clock that only the kernel can read. */
static uint64_t read_event_clock(const struct capture *capture)
{
	return capture->meta.clock.wall_ns ? clock_read_ns(capture->meta.clock.clock_id) : 0;
}

/* A new module may have run at any time since the last look. */
static struct sonde_error *report_new_modules(struct capture *capture, struct buffer *out)
{
	struct builder builder = builder_for(capture, out);

	if (capture->options.is_background &&
	    read_event_clock(capture) - capture->kernel_code_ns < BACKGROUND_MODULES_NS)
		return NULL;
	builder.time_ns = capture->kernel_code_ns;
	capture->kernel_code_ns = read_event_clock(capture);
	return kernel_code_update(&capture->kernel_code, &builder);
}

static struct sonde_error *admit_latecomers(struct capture *capture, struct buffer *out)
{
	struct builder builder = builder_for(capture, &capture->opening);

	builder.time_ns = read_event_clock(capture);
	TRY(latecomers_admit(&capture->latecomers, &builder));
	TRY(announce_mappings(capture));
	return take_opening(capture, out);
}

/* The kernel reports a loss with the next record that fits, and at the end there is none. */
static void report_last_loss(const struct capture *capture, struct buffer *out)
{
	struct builder builder = builder_for(capture, out);

	builder.time_ns = read_event_clock(capture);
	for (; builder.cpu < capture->sampler.rings.count; builder.cpu++) {
		uint64_t lost = sampler_lost_records(&capture->sampler, builder.cpu);
		uint64_t reported = capture->sampler.rings.items[builder.cpu].reported_lost;

		if (lost > reported)
			build_lost(&builder, lost - reported);
	}
}

static void report_cpu_time(struct buffer *out, uint64_t user_ns, uint64_t system_ns)
{
	build_number_fact(out, FACT_USER_TIME, user_ns);
	build_number_fact(out, FACT_SYSTEM_TIME, system_ns);
}

static void report_attached_time(const struct capture *capture, struct buffer *out)
{
	const struct cpu_time *before = &capture->time_before;
	struct cpu_time now = { 0 };

	if (capture->has_time_before && read_attached_time(capture->options.scope, &now))
		report_cpu_time(out, now.user_ns - before->user_ns,
				now.system_ns - before->system_ns);
}

/*
 * Among thousands of busy threads the reader would wait seconds for its turn, and the rings would
 * overflow. It only copies, so it takes little from them. Not every user may do this.
 */
static void hurry_reader(struct capture *capture)
{
	const struct places *places = &capture->sampler.sampled.places;

	capture->reader = gettid();
	capture->own_priority = getpriority(PRIO_PROCESS, capture->reader);
	setpriority(PRIO_PROCESS, capture->reader, HIGHEST_PRIORITY);
	capture->thread_count =
		(int64_t)(places->list.count / MAX(cpu_set_count(&places->cpus), 1));
	capture->crowd_threads = CROWD_THREADS * parallel_jobs(0);
}

/* If no thread can be started, the reader does what it can alone. */
static void consider_relay(struct capture *capture)
{
	if (capture->thread_count < capture->crowd_threads)
		return;
	capture->crowd_threads = INT64_MAX;
	error_discard(relay_start(&capture->sampler, copy_record, capture, &capture->relay));
}

static struct sonde_error *sample_round(struct capture *capture, struct buffer *out)
{
	struct workload *workload = capture->options.workload;
	uint64_t now_ns = clock_monotonic_ns(), deadline_ns = workload_deadline(workload);
	uint64_t left_ns = deadline_ns - MIN(now_ns, deadline_ns);
	int wait_ms = MIN(left_ns / NS_PER_MS + 1, POLL_MS);
	/* A signalfd wakes its poller for any thread's signal, and so for each prompt read. */
	int doze_fd = capture->options.is_background ? -1 : workload_fd(workload);
	bool over, has_enough = false, dozes = false;

	vec_for_each (collector, &capture->options.collectors) {
		wait_ms = MIN(wait_ms, (*collector)->round_ms ?: POLL_MS);
		dozes |= (*collector)->wakes_for_each_sample;
	}
	if (!capture->reader)
		hurry_reader(capture);
	consider_relay(capture);
	if (capture->opening.bytes.count)
		TRY(take_opening(capture, out));
	else if (dozes)
		TRY(sampler_doze(&capture->sampler, doze_fd, wait_ms));
	else
		TRY(sampler_wait(&capture->sampler, workload_fd(workload), wait_ms));
	if (capture->options.scope->app)
		TRY(admit_latecomers(capture, out));
	TRY(workload_check(workload, &over));
	TRY(report_new_modules(capture, out));
	TRY(take_news(capture, out));
	vec_for_each (collector, &capture->options.collectors)
		TRY((*collector)->poll(*collector, out, &has_enough));
	if (has_enough)
		capture_stop(capture,
			     scope_is_attached(capture->options.scope) ? STOP_ALL : STOP_SAMPLING);
	files_release_idle(capture->files);
	if (!over && !capture->stop_requested && clock_monotonic_ns() < deadline_ns)
		return NULL;

	capture->phase = PHASE_STOPPED;
	if (capture->reader)
		setpriority(PRIO_PROCESS, capture->reader, capture->own_priority);
	TRY(sampler_disable(&capture->sampler));
	TRY(take_last_news(capture, out));
	report_last_loss(capture, out);
	report_attached_time(capture, out);
	vec_for_each (collector, &capture->options.collectors)
		TRY((*collector)->finish(*collector, out));
	return NULL;
}

static struct sonde_error *closing_round(struct capture *capture, struct buffer *out)
{
	const struct scope *scope = capture->options.scope;
	struct workload *workload = capture->options.workload;

	if (capture->spares_command && workload_pid(workload))
		TRY(workload_wait(workload, workload_deadline(workload), &(bool){ false }));
	TRY(workload_finish(workload, &capture->result));
	if (!scope_is_attached(scope) && !scope_is_system_wide(scope))
		report_cpu_time(out, capture->result.user_ns, capture->result.system_ns);
	return NULL;
}

/* A round's records can be put in order only once the next has ended, even if that is empty. */
static void end_round(struct capture *capture, bool has_records, struct buffer *out)
{
	capture->round_has_records |= has_records;
	if (capture->round_has_records || capture->last_round_had_records)
		build_round_end(out);
	capture->last_round_had_records = TAKE(capture->round_has_records);
}

struct sonde_error *capture_next(struct capture *capture, struct buffer *records, bool *ended)
{
	size_t begin = records->bytes.count;

	*ended = capture->phase == PHASE_STOPPED;
	TRY(*ended ? closing_round(capture, records) : sample_round(capture, records));
	end_round(capture, records->bytes.count > begin, records);
	return buffer_check(records);
}

void capture_stop(struct capture *capture, enum stop_extent extent)
{
	capture->spares_command = extent == STOP_SAMPLING;
	capture->stop_requested = true;
}

const struct meta *capture_meta(const struct capture *capture)
{
	return &capture->meta;
}

struct sonde_error *capture_fetch(struct capture *capture, const struct file_request *request,
				  int *fd)
{
	return files_fetch(capture->files, request, fd);
}

bool capture_is_burdened(struct capture *capture)
{
	return files_are_a_burden(capture->files);
}

const struct child_result *capture_result(const struct capture *capture)
{
	return &capture->result;
}
