#include "capture/probes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/compare.h"
#include "capture/hit_queue.h"
#include "capture/ring.h"
#include "event/breakpoint.h"
#include "event/dynamic.h"
#include "event/syscall.h"

enum {
	/* An ordinary user has little to lock, and the samples need most of that. */
	USER_RING_BYTES = 256 << 10,
	ROOT_RING_BYTES = 4 << 20,
	SMALLEST_RING_BYTES = 32 << 10,
	MAX_BREAKPOINTS = 16,
	TRIAL_HITS = 63,
	/* No caller's tag. */
	TRIAL_TAG = 0,
};

struct hit_ring {
	/* An idle event of sonde's own holds the ring, since any thread of theirs may end. */
	int fd;
	struct ring ring;
};

struct probe_event {
	int fd;
	uint32_t tag;
	uint64_t id;
	/* Where probes_add() was to set it. */
	pid_t pid;
	uint64_t address;
};

DEFINE_MAP(tracepoint_map, uint64_t, uint64_t, hash_u64, equal_u64)

struct probes {
	const struct machine *machine;
	const struct arch *arch;
	enum probe_method method;
	/* As for perf_event_attr.sample_regs_user. */
	uint64_t registers;
	unsigned int room;
	uint64_t cost_ns;
	/* By CPU. */
	VEC(struct hit_ring) rings;
	VEC(struct probe_event) events;
	struct index_map tag_of_id;
	struct dynamic_probes uprobes;
	/* Null where uprobes are left to make samples. */
	struct hit_queue *queue;
	/* By file, offset and tag. */
	struct tracepoint_map tracepoints;
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

static const struct perf_event_attr common_attr = {
	.exclude_kernel = 1,
	.exclude_hv = 1,
	.use_clockid = 1,
	.clockid = CLOCK_MONOTONIC,
};

static struct sonde_error *refusal(const struct probes *probes, int errnum)
{
	if (errnum == ENOSPC)
		return error_new(SONDE_ERROR_LIMIT, "all of the CPU's breakpoints are in use");
	if (errnum == EMFILE)
		return error_os(errnum, "a probe takes a file for each thread and CPU");
	return error_new(SONDE_ERROR_UNSUPPORTED, "cannot set a %s: %s",
			 probes->method == PROBE_UPROBE ? "uprobe" : "hardware breakpoint",
			 strerror(errnum));
}

static struct sonde_error *find_ring(struct probes *probes, int cpu, int *ring_fd)
{
	size_t size_bytes = geteuid() ? USER_RING_BYTES : ROOT_RING_BYTES;
	struct perf_event_attr attr = common_attr;

	while (probes->rings.count <= (size_t)cpu)
		TRY(vec_push(&probes->rings, (struct hit_ring){ -1 }));

	struct hit_ring *ring = &probes->rings.items[cpu];

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	if (ring->fd < 0 && (ring->fd = event_syscall(attr, &(struct place){ .cpu = cpu }, -1)) < 0)
		return refusal(probes, -ring->fd);
	for (; !ring->ring.control && size_bytes > SMALLEST_RING_BYTES; size_bytes /= 2)
		error_discard(ring_map(&ring->ring, ring->fd, size_bytes));
	*ring_fd = ring->fd;
	return ring->ring.control ? NULL : ring_map(&ring->ring, ring->fd, size_bytes);
}

static struct sonde_error *open_event(struct probes *probes, const struct perf_event_attr *attr,
				      const struct place *place, uint32_t tag)
{
	struct probe_event event = { .tag = tag };
	int ring_fd = -1;

	TRY(find_ring(probes, place->cpu, &ring_fd));
	TRY(vec_reserve(&probes->events, 1));
	event.fd = event_syscall(*attr, place, -1);
	if (event.fd < 0)
		return event.fd == -ESRCH ? NULL : refusal(probes, -event.fd);

	int failure = ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id) < 0 ||
				      ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0
			      ? errno
			      : 0;

	TRY(vec_push(&probes->events, event));
	return failure ? refusal(probes, failure)
		       : index_map_set(&probes->tag_of_id, event.id, tag);
}

static void close_events(struct probes *probes, size_t kept_count)
{
	while (probes->events.count > kept_count)
		close(probes->events.items[--probes->events.count].fd);
}

static struct sonde_error *find_tracepoint(struct probes *probes, const struct probe_place *place,
					   uint32_t tag, uint64_t *id)
{
	struct stat status;
	char site[24];

	if (fstat(place->fd, &status) < 0)
		return error_os(errno, "cannot set a uprobe in code that has no file");

	uint64_t file = hash_combine(hash_u64(status.st_dev), status.st_ino);
	uint64_t key = hash_combine(hash_u64(hash_combine(file, place->offset)), tag);
	const uint64_t *known = tracepoint_map_find(&probes->tracepoints, key);

	*id = known ? *known : 0;
	if (known)
		return NULL;
	snprintf(site, sizeof(site), "0x%" PRIx64, place->offset);
	TRY_WRAP(uprobes_define(&probes->uprobes, place->fd, site, id), "cannot define a uprobe");
	/* Without a program, its events make samples. */
	if (probes->queue)
		error_discard(hit_queue_attach(probes->queue, *id, tag));
	return tracepoint_map_set(&probes->tracepoints, key, *id);
}

/* Each register costs the probed thread about a hundred instructions at every hit. */
static uint64_t choose_registers(const struct arch *arch)
{
	const struct arch_calling *calling = arch->calling;
	const struct arch_unwind *unwind = arch->unwind;
	const uint8_t *bits = unwind->perf_registers;
	uint64_t mask = UINT64_C(1) << bits[unwind->pc] | UINT64_C(1) << bits[unwind->sp] |
			UINT64_C(1) << bits[calling->goroutine];

	for (size_t i = 0; i < ARRAY_SIZE(calling->arguments); i++)
		mask |= UINT64_C(1) << bits[calling->arguments[i]] |
			UINT64_C(1) << bits[calling->go_arguments[i]];
	return unwind->link == ARCH_NO_REGISTER ? mask : mask | UINT64_C(1) << bits[unwind->link];
}

static bool needs_top(const struct probes *probes)
{
	return probes->arch->unwind->link == ARCH_NO_REGISTER;
}

static struct sonde_error *describe(struct probes *probes, const struct probe_place *place,
				    uint32_t tag, struct perf_event_attr *attr)
{
	char text[32];
	uint64_t id;

	*attr = common_attr;
	attr->sample_period = 1;
	attr->sample_type =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = probes->registers;
	if (needs_top(probes)) {
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = sizeof(uint64_t);
	}
	attr->inherit = attr->remove_on_exec = 1;
	if (probes->method == PROBE_BREAKPOINT) {
		snprintf(text, sizeof(text), "%#" PRIx64 ":x", place->address);
		return breakpoint_parse(probes->machine, text, attr);
	}
	TRY(find_tracepoint(probes, place, tag, &id));
	attr->type = PERF_TYPE_TRACEPOINT;
	attr->config = id;
	return NULL;
}

static struct sonde_error *open_at(struct probes *probes, const struct perf_event_attr *attr,
				   const struct places *places, uint32_t tag)
{
	vec_for_each (place, &places->list)
		TRY(open_event(probes, attr, place, tag));
	return NULL;
}

/* A thread that starts meanwhile may or may not have inherited one, so then it is done again. */
static struct sonde_error *open_in_scope(struct probes *probes, const struct perf_event_attr *attr,
					 const struct scope *scope, uint32_t tag)
{
	size_t earlier_count = probes->events.count;

	for (int attempt = 1;; attempt++) {
		CLEANUP(places_free) struct places places = { 0 };

		/* That is a process which has ended. */
		if (error_discard(
			    scope_expand(scope, probes->machine, 0, THREAD_ON_EACH_CPU, &places)))
			return NULL;

		struct sonde_error *error = open_at(probes, attr, &places, tag);

		if (!error && (attempt == ATTACH_ATTEMPTS ||
			       !places_lack_threads(&places, scope, probes->machine)))
			return NULL;
		close_events(probes, earlier_count);
		TRY(error);
	}
}

struct sonde_error *probes_add(struct probes *probes, const struct probe_place *place, uint32_t tag)
{
	struct perf_event_attr attr;
	size_t first = probes->events.count;
	pid_t pid = place->pid;

	TRY(describe(probes, place, tag, &attr));
	TRY(open_in_scope(probes, &attr, &(struct scope){ .pids = { &pid, 1 } }, tag));
	for (size_t i = first; i < probes->events.count; i++) {
		probes->events.items[i].pid = pid;
		probes->events.items[i].address = place->address;
	}
	return NULL;
}

/* The last one takes its place. */
static void remove_event(struct probes *probes, struct probe_event *event)
{
	close(event->fd);
	index_map_remove(&probes->tag_of_id, event->id);
	*event = probes->events.items[--probes->events.count];
}

void probes_remove(struct probes *probes, pid_t pid, uint64_t address)
{
	for (size_t i = probes->events.count; i--;)
		if (probes->events.items[i].pid == pid &&
		    probes->events.items[i].address == address)
			remove_event(probes, &probes->events.items[i]);
}

void probes_switch(struct probes *probes, uint32_t mask, bool on)
{
	vec_for_each (event, &probes->events)
		if (event->tag & mask)
			ioctl(event->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void probes_tidy(struct probes *probes)
{
	for (size_t i = probes->events.count; i--;) {
		struct probe_event *event = &probes->events.items[i];
		struct pollfd state = { event->fd };

		if (poll(&state, 1, 0) > 0 && state.revents & POLLHUP)
			remove_event(probes, event);
	}
}

static struct sonde_error *decode_hit(const struct probes *probes, struct cursor *fields,
				      probe_hit_vec *hits)
{
	const struct arch_unwind *unwind = probes->arch->unwind;
	uint64_t mask = probes->registers;
	const uint32_t *tag = index_map_find(&probes->tag_of_id, cursor_u64(fields));
	struct probe_hit hit = { .tag = tag ? *tag : TRIAL_TAG };

	hit.pid = cursor_u32(fields);
	hit.tid = cursor_u32(fields);
	hit.time_ns = cursor_u64(fields);
	if (cursor_u64(fields) != PERF_SAMPLE_REGS_ABI_64)
		return NULL;

	struct words values = { cursor_array(fields, __builtin_popcountll(mask),
					     sizeof(uint64_t)) };

	if (needs_top(probes) && cursor_u64(fields))
		hit.top = cursor_u64(fields);
	for (unsigned int number = 0; values.bytes && number < unwind->register_count; number++)
		if (mask >> unwind->perf_registers[number] & 1)
			hit.registers[number] =
				words_at(&values, arch_register_index(probes->arch, mask, number));
	return tag ? vec_push(hits, hit) : NULL;
}

struct sonde_error *probes_read(struct probes *probes, probe_hit_vec *hits, uint64_t *lost)
{
	vec_for_each (cpu, &probes->rings) {
		if (!cpu->ring.control)
			continue;
		ring_begin(&cpu->ring);
		for (const struct perf_event_header *header;
		     (header = ring_next(&cpu->ring, probes->scratch));) {
			struct record record = record_from_header(header);
			struct cursor fields = record_body(&record);
			uint64_t count = 0;

			if (record.type == PERF_RECORD_SAMPLE)
				TRY(decode_hit(probes, &fields, hits));
			else if (record.type == PERF_RECORD_LOST)
				TRY(record_decode_lost(&record, &count));
			*lost += count;
		}
	}
	return probes->queue ? hit_queue_read(probes->queue, hits, lost) : NULL;
}

__attribute__((noinline)) static void trial_function(void)
{
	__asm__ volatile("nop");
}

static uint64_t find_own_offset(uint64_t address)
{
	const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
	size_t count = getauxval(AT_PHNUM);
	uint64_t bias = 0, offset = 0;

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_PHDR)
			bias = (uintptr_t)segments - segments[i].p_vaddr;
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD &&
		    address - bias - segments[i].p_vaddr < segments[i].p_filesz)
			offset = address - bias - segments[i].p_vaddr + segments[i].p_offset;
	return offset;
}

/* Nothing but a probe's own cost lies between two hits of a function that does nothing. */
static struct sonde_error *measure_cost(struct probes *probes, const struct perf_event_attr *attr,
					const struct scope *own_thread)
{
	CLEANUP(vec_free) probe_hit_vec hits = { 0 };
	CLEANUP(vec_free) u64_vec times = { 0 };

	TRY(open_in_scope(probes, attr, own_thread, TRIAL_TAG));
	for (int i = 0; i <= TRIAL_HITS; i++)
		trial_function();
	TRY(probes_read(probes, &hits, &(uint64_t){ 0 }));
	if (hits.count <= TRIAL_HITS)
		return error_new(SONDE_ERROR_UNSUPPORTED, "this machine's %s do not go off",
				 probes->method == PROBE_UPROBE ? "uprobes"
								: "hardware breakpoints");
	vec_for_each (hit, &hits)
		TRY(vec_push(&times, hit->time_ns));
	vec_sort(&times, compare_u64);
	for (size_t i = 0; i < TRIAL_HITS; i++)
		times.items[i] = times.items[i + 1] - times.items[i];
	times.count = TRIAL_HITS;
	vec_sort(&times, compare_u64);
	probes->cost_ns = times.items[TRIAL_HITS / 2];
	return NULL;
}

/* It also maps the rings, while there is memory left to lock. */
static struct sonde_error *try_method(struct probes *probes)
{
	CLEANUP(closep) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	uint64_t address = (uintptr_t)trial_function;
	pid_t tid = gettid();
	const struct scope own_thread = { .tids = { &tid, 1 } };
	struct perf_event_attr attr;

	if (probes->method == PROBE_UPROBE) {
		TRY(uprobes_open(&probes->uprobes));
		error_discard(hit_queue_new(probes->arch, probes->registers, &probes->queue));
	}
	TRY(describe(probes, &(struct probe_place){ 0, address, fd, find_own_offset(address) },
		     TRIAL_TAG, &attr));
	attr.inherit = 0;
	TRY(measure_cost(probes, &attr, &own_thread));
	probes->room = probes->method == PROBE_UPROBE ? UINT_MAX : 1;
	while (probes->room < MAX_BREAKPOINTS &&
	       !error_discard(open_in_scope(probes, &attr, &own_thread, TRIAL_TAG)))
		probes->room++;
	close_events(probes, 0);
	return NULL;
}

struct sonde_error *probes_new(const struct machine *machine, enum probe_method method,
			       struct probes **result)
{
	CLEANUP(probes_freep) struct probes *probes = NULL;
	struct rlimit limit;

	if (method == PROBE_AUTO)
		return error_discard(probes_new(machine, PROBE_UPROBE, result))
			       ? probes_new(machine, PROBE_BREAKPOINT, result)
			       : NULL;
	probes = calloc(1, sizeof(*probes));
	if (!probes)
		return error_no_memory();
	probes->machine = machine;
	probes->method = method;
	probes->arch = arch_host();
	if (sizeof(void *) != sizeof(uint64_t) || !probes->arch || !probes->arch->calling)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "calls are timed only on x86-64 and arm64");
	probes->registers = choose_registers(probes->arch);
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	TRY(try_method(probes));
	*result = TAKE(probes);
	return NULL;
}

void probes_free(struct probes *probes)
{
	close_events(probes, 0);
	vec_for_each (ring, &probes->rings) {
		ring_unmap(&ring->ring);
		closep(&ring->fd);
	}
	hit_queue_freep(&probes->queue);
	dynamic_probes_close(&probes->uprobes);
	tracepoint_map_free(&probes->tracepoints);
	index_map_free(&probes->tag_of_id);
	vec_free(&probes->rings);
	vec_free(&probes->events);
	free(probes);
}

enum probe_method probes_method(const struct probes *probes)
{
	return probes->method;
}

const struct arch *probes_arch(const struct probes *probes)
{
	return probes->arch;
}

unsigned int probes_room(const struct probes *probes)
{
	return probes->room;
}

uint64_t probes_cost_ns(const struct probes *probes)
{
	return probes->cost_ns;
}
