#include "capture/sampler.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "capture/own_activity.h"
#include "event/refusal.h"
#include "perfdata/truncation.h"

enum {
	/* What an unprivileged user may lock on each CPU without drawing on `ulimit -l`. */
	PLAIN_RING_BYTES = 512 << 10,
	BUSY_RING_BYTES = 2 << 20,
	COPYING_RING_BYTES = 16 << 20,
	BURST_RING_BYTES = 32 << 20,
	ALL_RINGS_BYTES = 128 << 20,
	/* Each wake-up costs the workload an interrupt, so the reader waits for a good batch. */
	WAKE_UP_BYTES = 2 << 20,
	/* Twice what the largest copies come to at 8 kHz. */
	MOST_BYTES_PER_MS = 1 << 20,
	/* Where the rate is known, a dozing reader comes this many times as often as it must. */
	DOZE_MARGIN = 16,
	/* A ring is to hold the samples of this long, as the reader may be kept waiting. */
	LEAST_RING_MS = 32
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
	return options->is_background || cpu_set_count(&options->scope->cpus) ||
	       options->scope->cgroups.count ||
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
		.ksymbol = first->ksymbol,
		.cgroup = first->cgroup,
	};

	first->mmap = first->mmap2 = first->build_id = first->mmap_data = 0;
	first->comm = first->comm_exec = first->task = first->ksymbol = first->cgroup = 0;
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

		int_vec *fds = &sampler->rings.items[cpu].fds;
		bool owns_ring =
			opened->list->events.items[i / opened->fds.place_count].has_aux_area;

		TRY(vec_splice(fds, owns_ring ? 0 : fds->count, 0, &opened->fds.fds.items[i], 1));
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

static struct sonde_error *share_ring(const struct cpu_ring *cpu, int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->fds.items[0]) < 0)
		return error_os(errno, "cannot make events share a ring buffer");
	return NULL;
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
			TRY(share_ring(cpu, cpu->fds.items[i]));
	return NULL;
}

static struct sonde_error *
open_with_rings(struct sampler *sampler, const struct sampler_options *options, size_t *ring_bytes)
{
	bool identify = (options->events->events.count > 1 && !options->omits_ids) ||
			sampler->tracking.list;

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
	vec_for_each (cpu, &sampler->rings) {
		vec_free(&cpu->fds);
		vec_free(&cpu->twin_fds);
	}
	vec_free(&sampler->rings);
	vec_free(&sampler->polls);
	opened_events_close(&sampler->sampled);
	opened_events_close(&sampler->tracking);
	vec_for_each (opened, &sampler->added)
		opened_events_close(opened);
	vec_free(&sampler->added);
}

/* A lost sample is worse than a truncated one. Returns whether any event has changed. */
static bool shrink_copies(struct event_list *list, size_t ring_bytes)
{
	uint64_t bytes_per_second = 0;

	vec_for_each (event, &list->events)
		if (event->may_shrink_copy && event_is_first_sibling(list, event))
			bytes_per_second += event->attr.sample_freq * event->attr.sample_stack_user;
	if (bytes_per_second / 1000 * LEAST_RING_MS <= ring_bytes)
		return false;
	vec_for_each (event, &list->events)
		if (TAKE(event->may_shrink_copy))
			event->attr.sample_stack_user = MODEST_COPY_BYTES;
	return true;
}

struct sonde_error *sampler_open(struct sampler *sampler, const struct sampler_options *options)
{
	size_t ring_bytes = wanted_ring_bytes(options);

	sampler->sampled.list = options->events;
	sampler->waits_unevenly = options->is_background;
	TRY(own_activity_exclude(options->events, options->scope));
	if (needs_tracking_event(options))
		TRY(split_off_tracking(sampler));
	TRY(open_with_rings(sampler, options, &ring_bytes));
	if (!shrink_copies(options->events, ring_bytes) &&
	    options->events->events.items[0].attr.wakeup_watermark <= ring_bytes / 2)
		return NULL;

	/* The rings are so small that they would overflow before the reader comes. */
	close_with_rings(sampler);
	return open_with_rings(sampler, options, &ring_bytes);
}

void sampler_close(struct sampler *sampler)
{
	close_with_rings(sampler);
	event_list_free(&sampler->tracking_list);
}

static struct sonde_error *describe_ids(const struct event_fds *fds, size_t index,
					struct meta *meta, size_t described)
{
	for (size_t place = 0; place < fds->place_count; place++) {
		int fd = event_fd(fds, index, place);
		uint64_t id;

		if (fd < 0)
			continue;
		if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
			return error_os(errno, "cannot read the id of %s",
					meta->events.items[described].name);
		TRY(meta_add_event_id(meta, described, id));
	}
	return NULL;
}

struct sonde_error *sampler_add_twins(const struct sampler *sampler, const struct event_fds *fds,
				      struct meta *meta)
{
	const struct places *places = &sampler->sampled.places;

	for (size_t i = 0; i < fds->fds.count; i++) {
		int cpu = places->list.items[i % fds->place_count].cpu;

		if (fds->fds.items[i] >= 0)
			TRY(share_ring(&sampler->rings.items[cpu], fds->fds.items[i]));
	}
	/* The records of a lone event have no ids. */
	for (size_t i = 0; meta->events.count > 1 && i < sampler->sampled.list->events.count; i++)
		TRY(describe_ids(fds, i, meta, i));
	for (size_t i = 0; i < fds->fds.count; i++) {
		int cpu = places->list.items[i % fds->place_count].cpu;

		if (fds->fds.items[i] >= 0)
			TRY(vec_push(&sampler->rings.items[cpu].twin_fds, fds->fds.items[i]));
	}
	return NULL;
}

struct sonde_error *sampler_add_tasks(struct sampler *sampler,
				      const struct sampler_options *options)
{
	CLEANUP(sampler_close) struct sampler more = { .sampled.list = sampler->sampled.list };
	const struct event_fds *fds = &more.sampled.fds;

	if (sampler->tracking.list)
		return error_new(SONDE_ERROR_UNSUPPORTED, "its event is tied to some of the CPUs");
	TRY(vec_reserve(&sampler->added, 1));
	TRY(open_all(&more, options));
	for (size_t i = 0; i < fds->fds.count; i++) {
		size_t cpu = more.sampled.places.list.items[i % fds->place_count].cpu;

		/* A CPU that has come online since has no ring. */
		if (fds->fds.items[i] >= 0 && cpu < sampler->rings.count &&
		    sampler->rings.items[cpu].fds.count)
			TRY(share_ring(&sampler->rings.items[cpu], fds->fds.items[i]));
	}
	return vec_push(&sampler->added, TAKE(more.sampled));
}

static struct sonde_error *describe_events(const struct opened_events *opened, struct meta *meta)
{
	size_t first = meta->events.count;

	for (size_t i = 0; opened->list && i < opened->list->events.count; i++) {
		const struct event *event = &opened->list->events.items[i];
		struct perf_event_attr attr = event->attr;
		const char *name =
			event->on_one_core_type &&
					event_find_sibling(event, opened->list->events.items,
							   opened->list->events.count)
				? arena_printf(&meta->arena, "%s/%s/", event->pmu, event->name)
				: event->name;

		/*
		 * No record holds that count, and older readers refuse a bit that they do not know.
		 */
		attr.read_format &= ~PERF_FORMAT_LOST;
		TRY(name ? meta_add_event(meta, &attr, name) : error_no_memory());
		if (event->leader != i)
			meta->events.items[first + event->leader].group_size =
				i - event->leader + 1;
		TRY(describe_ids(&opened->fds, i, meta, first + i));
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

struct sonde_error *sampler_enable_tracking(const struct sampler *sampler)
{
	return switch_events(&sampler->tracking, true);
}

struct sonde_error *sampler_enable(const struct sampler *sampler)
{
	TRY(sampler_enable_tracking(sampler));
	return switch_events(&sampler->sampled, true);
}

struct sonde_error *sampler_enable_added(const struct sampler *sampler)
{
	return switch_events(vec_last(&sampler->added), true);
}

struct sonde_error *sampler_disable(const struct sampler *sampler)
{
	vec_for_each (opened, &sampler->added)
		TRY(switch_events(opened, false));
	TRY(switch_events(&sampler->sampled, false));
	return switch_events(&sampler->tracking, false);
}

/*
 * A reader that samples wake, and that then waits for an even time, can keep step with them. It
 * would take far more than its share of them from whatever else runs on its CPU.
 */
static int poll_for(const struct sampler *sampler, struct pollfd *polls, size_t count,
		    int timeout_ms)
{
	if (!sampler->waits_unevenly)
		return poll(polls, count, timeout_ms);

	uint64_t mean_ns = timeout_ms * NS_PER_MS;
	uint64_t wait_ns = mean_ns / 2 + hash_u64(clock_monotonic_ns()) % (mean_ns + 1);

	return ppoll(polls, count,
		     &(struct timespec){ wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND }, NULL);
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
	if (poll_for(sampler, polls, count + 1, timeout_ms) < 0)
		return errno == EINTR ? NULL : error_os(errno, "cannot wait for samples");
	for (size_t i = 0; i < count; i++)
		if (polls[i].revents & POLLHUP)
			sampler->rings.items[i].polled++;
	return NULL;
}

/* Only a clock is sure to keep to its frequency. */
static uint64_t most_bytes_per_ms(const struct event_list *events)
{
	uint64_t total_hz = 0;

	vec_for_each (event, &events->events) {
		if (!event->attr.freq || event->attr.type != PERF_TYPE_SOFTWARE ||
		    event->attr.config != PERF_COUNT_SW_CPU_CLOCK)
			return MOST_BYTES_PER_MS;
		total_hz += event->attr.sample_freq;
	}
	return MIN(MAX(total_hz * RING_MAX_RECORD_BYTES / 1000 * DOZE_MARGIN, 1),
		   MOST_BYTES_PER_MS);
}

struct sonde_error *sampler_doze(const struct sampler *sampler, int other_fd, int timeout_ms)
{
	size_t ring_bytes = 0;

	vec_for_each (cpu, &sampler->rings)
		ring_bytes = MAX(ring_bytes, cpu->ring.size_bytes);
	timeout_ms = (int)MIN((size_t)timeout_ms,
			      MAX(ring_bytes / most_bytes_per_ms(sampler->sampled.list), 1));
	if (poll_for(sampler, &(struct pollfd){ other_fd, POLLIN }, 1, timeout_ms) < 0 &&
	    errno != EINTR)
		return error_os(errno, "cannot wait for samples");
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
	uint64_t total = lost_by(&sampler->sampled, cpu) + lost_by(&sampler->tracking, cpu);

	vec_for_each (opened, &sampler->added)
		total += lost_by(opened, cpu);
	return total;
}
