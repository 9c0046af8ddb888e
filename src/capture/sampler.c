#include "capture/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "event/refusal.h"

enum {
	/* What an unprivileged user may lock on each CPU without drawing on `ulimit -l`. */
	PLAIN_RING_BYTES = 512 << 10,
	BUSY_RING_BYTES = 2 << 20,
	COPYING_RING_BYTES = 8 << 20,
	BURST_RING_BYTES = 32 << 20,
	ALL_RINGS_BYTES = 128 << 20,
	/* Each wake-up costs the workload an interrupt, so the reader waits for a good batch. */
	WAKE_UP_BYTES = 1 << 20
};

static void opened_events_close(struct opened_events *opened)
{
	event_fds_close(&opened->fds);
	places_free(&opened->places);
}

static struct sonde_error *open_events(struct opened_events *opened, const struct scope *scope,
				       const struct sampler_options *options)
{
	TRY(scope_expand(scope, options->machine, options->workload_pid, THREAD_ON_EACH_CPU,
			 &opened->places));
	return event_list_open(opened->list, &opened->places, UNSUPPORTED_FAILS, options->notes,
			       &opened->fds);
}

/*
 * A mapping made on one CPU, or before a move to a cgroup, is used on another, so an event that
 * sees only a part of the machine cannot be the one that reports them.
 */
static bool needs_tracking_event(const struct sampler_options *options)
{
	return cpu_set_count(&options->scope->cpus) || options->scope->cgroups.count ||
	       cpu_set_count(&options->events->events.items[0].cpus);
}

static struct sonde_error *split_off_tracking(struct sampler *sampler)
{
	struct perf_event_attr *first = &sampler->sampled.list->events.items[0].attr;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
		.disabled = 1,
		.inherit = first->inherit,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.enable_on_exec = first->enable_on_exec,
		.sample_id_all = 1,
		.use_clockid = first->use_clockid,
		.clockid = first->clockid,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
		.mmap_data = first->mmap_data,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
	};

	first->mmap = first->mmap2 = first->build_id = first->mmap_data = 0;
	first->comm = first->comm_exec = first->task = 0;
	sampler->tracking.list = &sampler->tracking_list;
	sampler->tracking_list.request_count = 1;
	return vec_push(&sampler->tracking_list.events,
			(struct event){ .name = "dummy:u", .attr = attr, .scale = 1, .unit = "" });
}

static size_t wanted_ring_bytes(const struct sampler_options *options)
{
	size_t wanted = PLAIN_RING_BYTES;

	if (options->ring_bytes)
		return options->ring_bytes;
	vec_for_each (event, &options->events->events) {
		/* A fixed period sets no bound on the rate, as a frequency does. */
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			wanted = MAX(wanted,
				     event->attr.freq ? COPYING_RING_BYTES : BURST_RING_BYTES);
		if (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))
			wanted = MAX(wanted, BUSY_RING_BYTES);
	}
	return wanted;
}

/* What depends on the events sharing rings. */
static void prepare_for_rings(struct event_list *list, bool identify, size_t ring_bytes)
{
	vec_for_each (event, &list->events) {
		if (identify)
			event->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
		event->attr.watermark = 1;
		event->attr.wakeup_watermark = MIN(ring_bytes / 4, WAKE_UP_BYTES);
	}
}

static struct sonde_error *open_all(struct sampler *sampler, const struct sampler_options *options)
{
	const struct scope everything = { .all_cpus = true };
	const struct scope *tracked =
		scope_is_system_wide(options->scope) ? &everything : options->scope;

	for (int attempt = 1;; attempt++) {
		TRY(open_events(&sampler->sampled, options->scope, options));
		if (sampler->tracking.list)
			TRY(open_events(&sampler->tracking, tracked, options));
		if (!places_lack_threads(&sampler->sampled.places, options->scope,
					 options->machine))
			return NULL;
		if (attempt == ATTACH_ATTEMPTS)
			break;
		opened_events_close(&sampler->sampled);
		opened_events_close(&sampler->tracking);
	}
	notes_warn(options->notes, "threads kept starting while sonde attached, and some of those "
				   "may not be sampled");
	return NULL;
}

static struct sonde_error *assign_to_rings(struct sampler *sampler,
					   const struct opened_events *opened)
{
	for (size_t i = 0; i < opened->fds.fds.count; i++) {
		size_t cpu = opened->places.list.items[i % opened->fds.place_count].cpu;

		if (opened->fds.fds.items[i] < 0)
			continue;
		if (cpu >= sampler->rings.count)
			TRY(vec_resize(&sampler->rings, cpu + 1));
		TRY(vec_push(&sampler->rings.items[cpu].fds, opened->fds.fds.items[i]));
	}
	return NULL;
}

static void unmap_rings(struct sampler *sampler)
{
	vec_for_each (cpu, &sampler->rings)
		ring_unmap(&cpu->ring);
}

/* Returns the errno of a refusal. */
static int try_mapping_rings(struct sampler *sampler, size_t ring_bytes)
{
	vec_for_each (cpu, &sampler->rings) {
		if (!cpu->fds.count)
			continue;
		CLEANUP(sonde_error_freep)
		struct sonde_error *error = ring_map(&cpu->ring, cpu->fds.items[0], ring_bytes);
		if (error) {
			unmap_rings(sampler);
			return sonde_error_errno(error);
		}
	}
	return 0;
}

/* Tries @size_bytes and then ever smaller rings, and yields the size that was granted. */
static struct sonde_error *map_rings(struct sampler *sampler, const struct sampler_options *options,
				     size_t *size_bytes)
{
	size_t ring_bytes = *size_bytes;
	size_t least_bytes = options->ring_bytes ? ring_bytes : 2 * RING_MAX_RECORD_BYTES;
	int errnum;

	while (ring_bytes > MAX(least_bytes, PLAIN_RING_BYTES) &&
	       (uint64_t)ring_bytes * sampler->rings.count > ALL_RINGS_BYTES)
		ring_bytes /= 2;
	while ((errnum = try_mapping_rings(sampler, ring_bytes))) {
		if ((errnum != EPERM && errnum != ENOMEM) || ring_bytes <= least_bytes)
			return refusal_explain_ring(options->machine,
						    (uint64_t)ring_bytes * sampler->rings.count,
						    errnum);
		ring_bytes /= 2;
	}
	*size_bytes = ring_bytes;

	vec_for_each (cpu, &sampler->rings)
		for (size_t i = 1; i < cpu->fds.count; i++)
			if (ioctl(cpu->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, cpu->fds.items[0]))
				return error_os(errno, "cannot make events share a ring buffer");
	return NULL;
}

static struct sonde_error *
open_with_rings(struct sampler *sampler, const struct sampler_options *options, size_t *ring_bytes)
{
	bool identify = options->events->events.count > 1 || sampler->tracking.list;

	prepare_for_rings(options->events, identify, *ring_bytes);
	prepare_for_rings(&sampler->tracking_list, identify, *ring_bytes);
	TRY(open_all(sampler, options));
	TRY(assign_to_rings(sampler, &sampler->sampled));
	TRY(assign_to_rings(sampler, &sampler->tracking));
	TRY(vec_resize(&sampler->polls, sampler->rings.count + 1));
	return map_rings(sampler, options, ring_bytes);
}

static void close_with_rings(struct sampler *sampler)
{
	unmap_rings(sampler);
	vec_for_each (cpu, &sampler->rings)
		vec_free(&cpu->fds);
	vec_free(&sampler->rings);
	vec_free(&sampler->polls);
	opened_events_close(&sampler->sampled);
	opened_events_close(&sampler->tracking);
}

struct sonde_error *sampler_open(struct sampler *sampler, const struct sampler_options *options)
{
	size_t ring_bytes = wanted_ring_bytes(options);

	sampler->sampled.list = options->events;
	if (needs_tracking_event(options))
		TRY(split_off_tracking(sampler));
	TRY(open_with_rings(sampler, options, &ring_bytes));
	if (options->events->events.items[0].attr.wakeup_watermark <= ring_bytes / 2)
		return NULL;

	/* The rings had to shrink so far that they would overflow before the reader is woken. */
	close_with_rings(sampler);
	return open_with_rings(sampler, options, &ring_bytes);
}

void sampler_close(struct sampler *sampler)
{
	close_with_rings(sampler);
	event_list_free(&sampler->tracking_list);
}

static struct sonde_error *describe_events(const struct opened_events *opened, struct meta *meta)
{
	size_t first = meta->events.count;

	for (size_t i = 0; opened->list && i < opened->list->events.count; i++) {
		const struct event *event = &opened->list->events.items[i];
		struct perf_event_attr attr = event->attr;

		/*
		 * No record holds that count, and older readers refuse a bit that they do not know.
		 */
		attr.read_format &= ~PERF_FORMAT_LOST;
		TRY(meta_add_event(meta, &attr, event->name));
		if (event->leader != i)
			meta->events.items[first + event->leader].group_size =
				i - event->leader + 1;
		for (size_t place = 0; place < opened->fds.place_count; place++) {
			int fd = event_fd(&opened->fds, i, place);
			uint64_t id;

			if (fd < 0)
				continue;
			if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
				return error_os(errno, "cannot read the id of %s", event->name);
			TRY(meta_add_event_id(meta, first + i, id));
		}
	}
	return NULL;
}

struct sonde_error *sampler_describe(const struct sampler *sampler, struct meta *meta)
{
	TRY(describe_events(&sampler->sampled, meta));
	return describe_events(&sampler->tracking, meta);
}

struct sonde_error *opened_events_switch(const struct opened_events *opened, size_t index, bool on)
{
	for (size_t place = 0; place < opened->fds.place_count; place++) {
		int fd = event_fd(&opened->fds, index, place);

		if (fd >= 0 &&
		    ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
			return error_os(errno, "cannot %s %s", on ? "start" : "stop",
					opened->list->events.items[index].name);
	}
	return NULL;
}

/* Members follow their leaders, and what starts on exec needs no push. */
static struct sonde_error *switch_events(const struct opened_events *opened, bool on)
{
	for (size_t i = 0; opened->list && i < opened->list->events.count; i++) {
		const struct event *event = &opened->list->events.items[i];

		if (event->leader == i && !(on && event->attr.enable_on_exec))
			TRY(opened_events_switch(opened, i, on));
	}
	return NULL;
}

struct sonde_error *sampler_enable(const struct sampler *sampler)
{
	TRY(switch_events(&sampler->tracking, true));
	return switch_events(&sampler->sampled, true);
}

struct sonde_error *sampler_disable(const struct sampler *sampler)
{
	TRY(switch_events(&sampler->sampled, false));
	return switch_events(&sampler->tracking, false);
}

struct sonde_error *sampler_wait(struct sampler *sampler, int other_fd, int timeout_ms)
{
	struct pollfd *polls = sampler->polls.items;
	size_t count = sampler->rings.count;

	for (size_t i = 0; i < count; i++) {
		const struct cpu_ring *cpu = &sampler->rings.items[i];

		polls[i].fd = cpu->polled < cpu->fds.count ? cpu->fds.items[cpu->polled] : -1;
		polls[i].events = POLLIN;
	}
	polls[count] = (struct pollfd){ .fd = other_fd, .events = POLLIN };
	if (poll(polls, count + 1, timeout_ms) < 0)
		return errno == EINTR ? NULL : error_os(errno, "cannot wait for samples");
	for (size_t i = 0; i < count; i++)
		if (polls[i].revents & POLLHUP)
			sampler->rings.items[i].polled++;
	return NULL;
}

static uint64_t lost_by(const struct opened_events *opened, int cpu)
{
	uint64_t total = 0;

	for (size_t i = 0; i < opened->fds.fds.count; i++) {
		const struct event *event =
			&opened->list->events.items[i / opened->fds.place_count];
		int fd = opened->fds.fds.items[i];
		struct {
			uint64_t value, id, lost;
		} reading;

		if (fd >= 0 && opened->places.list.items[i % opened->fds.place_count].cpu == cpu &&
		    event->attr.read_format == (PERF_FORMAT_ID | PERF_FORMAT_LOST) &&
		    read(fd, &reading, sizeof(reading)) == sizeof(reading))
			total += reading.lost;
	}
	return total;
}

uint64_t sampler_lost_records(const struct sampler *sampler, int cpu)
{
	return lost_by(&sampler->sampled, cpu) + lost_by(&sampler->tracking, cpu);
}
