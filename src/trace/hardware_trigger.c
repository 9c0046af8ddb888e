#include "trace/hardware_trigger.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "capture/ring.h"
#include "event/breakpoint.h"
#include "event/open.h"
#include "event/syscall.h"
#include "os/mapping_path.h"

struct hit_ring {
	/* An idle event of sonde's own holds the ring, since any thread of theirs may end. */
	int fd;
	struct ring ring;
};

struct breakpoint_site {
	int32_t pid;
	uint64_t address;
};

struct hardware_trigger {
	struct entry_finder *finder;
	const struct capture_options *capture;
	/* By CPU. */
	VEC(struct hit_ring) rings;
	int_vec breakpoint_fds;
	VEC(struct breakpoint_site) sites;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

static struct sonde_error *refusal(int errnum)
{
	return error_new(SONDE_ERROR_UNSUPPORTED, "cannot set a hardware breakpoint: %s",
			 errnum == ENOSPC ? "all are in use" : strerror(errnum));
}

static struct perf_event_attr common_attr(const struct hardware_trigger *trigger)
{
	const struct perf_event_attr *sampled = &trigger->capture->events->events.items[0].attr;

	return (struct perf_event_attr){ .exclude_kernel = 1,
					 .exclude_hv = 1,
					 .use_clockid = sampled->use_clockid,
					 .clockid = sampled->clockid };
}

static struct sonde_error *find_ring(struct hardware_trigger *trigger, int cpu, int *ring_fd)
{
	struct perf_event_attr attr = common_attr(trigger);

	while (trigger->rings.count <= (size_t)cpu)
		TRY(vec_push(&trigger->rings, (struct hit_ring){ -1 }));

	struct hit_ring *ring = &trigger->rings.items[cpu];

	if (ring->fd < 0) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		ring->fd = event_syscall(attr, &(struct place){ .cpu = cpu }, -1);
		if (ring->fd < 0)
			return refusal(-ring->fd);
		/* A full ring drops the newest hits, and it is the first few that count. */
		if (error_discard(ring_map(&ring->ring, ring->fd, getpagesize())))
			return refusal(ENOMEM);
		TRY(workload_watch(trigger->capture->workload, ring->fd));
	}
	*ring_fd = ring->fd;
	return NULL;
}

static struct sonde_error *open_breakpoint(struct hardware_trigger *trigger,
					   const struct perf_event_attr *attr,
					   const struct place *place)
{
	int ring_fd = -1;

	TRY(find_ring(trigger, place->cpu, &ring_fd));
	TRY(vec_reserve(&trigger->breakpoint_fds, 1));

	int fd = event_syscall(*attr, place, -1);

	if (fd < 0)
		return fd == -ESRCH ? NULL : refusal(-fd);
	TRY(vec_push(&trigger->breakpoint_fds, fd));
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? refusal(errno) : NULL;
}

static void close_breakpoints(struct hardware_trigger *trigger, size_t kept_count)
{
	while (trigger->breakpoint_fds.count > kept_count)
		close(trigger->breakpoint_fds.items[--trigger->breakpoint_fds.count]);
}

/* A thread that starts meanwhile may or may not have inherited one, so then it is done again. */
static struct sonde_error *open_on_threads(struct hardware_trigger *trigger,
					   const struct perf_event_attr *attr, pid_t pid)
{
	const struct machine *machine = trigger->capture->machine;
	const struct scope scope = { .pids = { &pid, 1 } };
	size_t earlier_count = trigger->breakpoint_fds.count;

	for (int attempt = 1;; attempt++) {
		CLEANUP(places_free) struct places places = { 0 };

		/* That is a process which has ended. */
		if (error_discard(scope_expand(&scope, machine, 0, THREAD_ON_EACH_CPU, &places)))
			return NULL;
		vec_for_each (place, &places.list)
			TRY(open_breakpoint(trigger, attr, place));
		if (attempt == ATTACH_ATTEMPTS || !places_lack_threads(&places, &scope, machine))
			return NULL;
		close_breakpoints(trigger, earlier_count);
	}
}

static struct sonde_error *arm_site(struct hardware_trigger *trigger, struct breakpoint_site site)
{
	struct perf_event_attr attr = common_attr(trigger);
	char text[32];

	vec_for_each (armed, &trigger->sites)
		if (armed->pid == site.pid && armed->address == site.address)
			return NULL;
	snprintf(text, sizeof(text), "%#" PRIx64 ":x", site.address);
	TRY(breakpoint_parse(trigger->capture->machine, text, &attr));
	attr.sample_period = attr.wakeup_events = 1;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.inherit = attr.remove_on_exec = 1;
	TRY(vec_push(&trigger->sites, site));
	return open_on_threads(trigger, &attr, site.pid);
}

/* Only within @mapping, since a process has inherited the breakpoints in the rest. */
static struct sonde_error *arm_mapping(struct hardware_trigger *trigger,
				       const struct mmap_record *mapping)
{
	CLEANUP(entries_free) struct entries entries = { 0 };

	TRY(entry_finder_list(trigger->finder, mapping->pid, mapping->tid, &entries));
	vec_for_each (address, &entries.functions)
		if (*address - mapping->start < mapping->size_bytes)
			TRY(arm_site(trigger, (struct breakpoint_site){ mapping->pid, *address }));
	return NULL;
}

struct sonde_error *hardware_trigger_new(struct entry_finder *finder,
					 const struct capture_options *capture,
					 struct hardware_trigger **result)
{
	CLEANUP(hardware_trigger_freep)
	struct hardware_trigger *trigger = calloc(1, sizeof(*trigger));
	CLEANUP(places_free) struct places threads = { 0 };

	if (!trigger)
		return error_no_memory();
	trigger->finder = finder;
	trigger->capture = capture;
	TRY(scope_expand(capture->scope, capture->machine, 0, THREAD_ON_ANY_CPU, &threads));
	/* A main thread that has exited shows no mappings, so each thread is asked. */
	vec_for_each (thread, &threads.list)
		TRY(arm_mapping(trigger,
				&(struct mmap_record){ thread->pid, thread->tid, 0, UINT64_MAX }));
	if (!finder->was_found)
		return entry_finder_explain_miss(finder);
	*result = TAKE(trigger);
	return NULL;
}

void hardware_trigger_free(struct hardware_trigger *trigger)
{
	close_breakpoints(trigger, 0);
	vec_for_each (ring, &trigger->rings) {
		ring_unmap(&ring->ring);
		closep(&ring->fd);
	}
	vec_free(&trigger->rings);
	vec_free(&trigger->breakpoint_fds);
	vec_free(&trigger->sites);
	free(trigger);
}

static void forget_process(struct hardware_trigger *trigger, int32_t pid)
{
	for (size_t i = trigger->sites.count; i--;)
		if (trigger->sites.items[i].pid == pid)
			trigger->sites.items[i] = trigger->sites.items[--trigger->sites.count];
}

struct sonde_error *hardware_trigger_follow(struct hardware_trigger *trigger,
					    const struct record *record)
{
	struct mmap_record mapping;
	struct comm_record comm;

	if (record->type == PERF_RECORD_COMM) {
		TRY(record_decode_comm(record, &comm));
		if (comm.exec)
			forget_process(trigger, comm.pid);
	} else if (record->type == PERF_RECORD_MMAP2) {
		TRY(record_decode_mmap(record, &mapping));
		if (mapping.executable && !binary_path_is_anonymous(mapping.path))
			notes_demote(trigger->capture->notes, arm_mapping(trigger, &mapping));
	}
	return NULL;
}

static int compare_times(const void *left, const void *right)
{
	const struct trigger_hit *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

struct sonde_error *hardware_trigger_read(struct hardware_trigger *trigger, trigger_hit_vec *hits)
{
	vec_for_each (cpu, &trigger->rings) {
		if (cpu->fd < 0)
			continue;
		ring_begin(&cpu->ring);
		for (const struct perf_event_header *header;
		     (header = ring_next(&cpu->ring, trigger->scratch));) {
			struct record record = record_from_header(header);
			struct cursor fields = record_body(&record);
			struct trigger_hit hit;

			hit.pid = cursor_u32(&fields);
			hit.tid = cursor_u32(&fields);
			hit.time_ns = cursor_u64(&fields);
			if (record.type == PERF_RECORD_SAMPLE)
				TRY(vec_push(hits, hit));
		}
	}
	vec_sort(hits, compare_times);
	return NULL;
}
