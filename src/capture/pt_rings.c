#include "capture/pt_rings.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/sampling.h"
#include "event/parse.h"
#include "event/refusal.h"

#define PT_FOLDER "/sys/bus/event_source/devices/intel_pt"

enum {
	/* Its place among the events. */
	PT_TRACE_EVENT = 1,
	DEFAULT_RING_BYTES = 4 << 20,
	LEAST_RING_BYTES = 64 << 10,
};

struct sonde_error *pt_check_machine(const struct machine *machine)
{
	int64_t type;

	if (!error_discard(machine_read_integer(machine, &type, PT_FOLDER "/type")))
		return NULL;
	return error_new(SONDE_ERROR_UNSUPPORTED, "this machine has no Intel PT");
}

/* The kernel lists what the CPU can do as hexadecimal masks. */
static uint64_t capability(const struct machine *machine, const char *name)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (error_discard(machine_read(machine, &text, PT_FOLDER "/caps/%s", name)))
		return 0;
	return strtoull(buffer_string(&text), NULL, 16);
}

static void append_timing_terms(const struct machine *machine, struct buffer *name)
{
	uint64_t periods = capability(machine, "mtc") ? capability(machine, "mtc_periods") : 0;
	/* A threshold of 0 would put a cycle count before every packet. */
	uint64_t thresholds =
		capability(machine, "psb_cyc") ? capability(machine, "cycle_thresholds") & ~1 : 0;

	if (periods)
		buffer_printf(name, ",mtc=1,mtc_period=%d", __builtin_ctzll(periods));
	if (thresholds)
		buffer_printf(name, ",cyc=1,cyc_thresh=%d", __builtin_ctzll(thresholds));
}

struct sonde_error *pt_choose_events(const struct machine *machine, const struct scope *scope,
				     bool with_kernel, struct notes *notes,
				     struct event_list *events)
{
	const struct sampling_options sampling = { .period = 1,
						   .call_graph.method = CALL_GRAPH_NONE,
						   .switch_records = true };
	CLEANUP(buffer_free) struct buffer names = { 0 };

	/* The sideband has an event of its own, so that it goes on while a snapshot is taken. */
	buffer_append_string(&names, "dummy:u,intel_pt/tsc=1");
	append_timing_terms(machine, &names);
	buffer_append_string(&names, with_kernel ? "/uk" : "/u");
	TRY(buffer_check(&names));
	TRY(event_list_parse(events, machine, buffer_string(&names)));
	TRY(sampling_configure(events, &sampling, scope, machine, notes));
	/* Only the kernel's own clock can be worked out from the trace's timestamps. */
	vec_for_each (event, &events->events)
		event->attr.use_clockid = event->attr.clockid = 0;
	events->events.items[PT_TRACE_EVENT].has_aux_area = true;
	return NULL;
}

static const struct cpu_ring *ring_of(const struct pt_rings *rings, size_t cpu)
{
	return &rings->sampler->rings.items[cpu];
}

/* The trace's descriptor at one of the sampler's places, or -1. */
static int trace_fd(const struct pt_rings *rings, size_t place)
{
	return event_fd(&rings->sampler->sampled.fds, PT_TRACE_EVENT, place);
}

static void unmap_rings(struct pt_rings *rings)
{
	vec_for_each (bytes, &rings->bytes)
		if (*bytes)
			munmap((void *)TAKE(*bytes), rings->size_bytes);
}

/* Returns the errno of a refusal. Events that share a ring of records share its trace too. */
static int map_rings(struct pt_rings *rings)
{
	const struct places *places = &rings->sampler->sampled.places;

	for (size_t i = 0; i < places->list.count; i++) {
		size_t cpu = places->list.items[i].cpu;

		if (trace_fd(rings, i) < 0 || rings->bytes.items[cpu])
			continue;
		struct perf_event_mmap_page *control = ring_of(rings, cpu)->ring.control;

		control->aux_offset = control->data_offset + control->data_size;
		control->aux_size = rings->size_bytes;
		/* A mapping that cannot be written tells the kernel to overwrite old trace. */
		void *bytes = mmap(NULL, rings->size_bytes, PROT_READ, MAP_SHARED,
				   ring_of(rings, cpu)->fds.items[0], control->aux_offset);
		if (bytes == MAP_FAILED) {
			int errnum = errno;

			unmap_rings(rings);
			return errnum;
		}
		rings->bytes.items[cpu] = bytes;
	}
	return 0;
}

static const struct perf_event_mmap_page *any_control_page(const struct pt_rings *rings)
{
	size_t cpu = 0;

	while (!ring_of(rings, cpu)->ring.control)
		cpu++;
	return ring_of(rings, cpu)->ring.control;
}

static void describe_trace(struct pt_rings *rings, const struct machine *machine,
			   struct buffer *records)
{
	const struct perf_event_mmap_page *control = any_control_page(rings);
	CLEANUP(buffer_free) struct buffer ratio = { 0 };
	int64_t nominal_ratio;

	rings->setup = (struct intel_pt_setup){
		.pmu_type = rings->sampler->sampled.list->events.items[PT_TRACE_EVENT].attr.type,
		.has_clock = control->cap_user_time_zero,
		.time_shift = control->time_shift,
		.time_mult = control->time_mult,
		.time_zero = control->time_zero,
		.is_snapshot = true,
		.is_per_cpu = true,
	};

	if (!error_discard(machine_read(machine, &ratio, PT_FOLDER "/tsc_art_ratio")))
		sscanf(buffer_string(&ratio), "%" SCNu32 ":%" SCNu32,
		       &rings->setup.crystal_numerator, &rings->setup.crystal_denominator);
	if (!error_discard(
		    machine_read_integer(machine, &nominal_ratio, PT_FOLDER "/max_nonturbo_ratio")))
		rings->setup.nominal_ratio = nominal_ratio;
	intel_pt_build_setup(records, &rings->setup);
}

struct sonde_error *pt_rings_open(struct pt_rings *rings, const struct sampler *sampler,
				  const struct machine *machine, size_t size_bytes,
				  struct buffer *records)
{
	int errnum;

	*rings = (struct pt_rings){ sampler, size_bytes ?: DEFAULT_RING_BYTES };
	TRY(vec_resize(&rings->bytes, sampler->rings.count));
	while ((errnum = map_rings(rings))) {
		if (errnum != EPERM && errnum != ENOMEM)
			return error_os(errnum, "cannot map a ring for Intel PT");
		if (size_bytes || rings->size_bytes <= LEAST_RING_BYTES)
			return refusal_explain_ring(
				machine, (uint64_t)rings->size_bytes * rings->bytes.count, errnum);
		rings->size_bytes /= 2;
	}
	describe_trace(rings, machine, records);
	return buffer_check(records);
}

void pt_rings_close(struct pt_rings *rings)
{
	unmap_rings(rings);
	vec_free(&rings->bytes);
}

static struct sonde_error *switch_trace(const struct pt_rings *rings, unsigned long request)
{
	for (size_t i = 0; i < rings->sampler->sampled.fds.place_count; i++)
		if (trace_fd(rings, i) >= 0 && ioctl(trace_fd(rings, i), request, 0) < 0)
			return error_os(errno, "cannot stop or start Intel PT");
	return NULL;
}

static uint64_t read_tsc(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

uint64_t pt_rings_time_ns(const struct pt_rings *rings)
{
	return rings->setup.has_clock ? intel_pt_time_ns(&rings->setup, read_tsc()) : 0;
}

struct sonde_error *pt_rings_snapshot(const struct pt_rings *rings, bool resume,
				      struct buffer *records)
{
	/* The CPU holds packets back, and the kernel moves the head, only until the trace stops. */
	TRY(switch_trace(rings, PERF_EVENT_IOC_DISABLE));
	for (size_t cpu = 0; cpu < rings->bytes.count; cpu++) {
		if (!rings->bytes.items[cpu])
			continue;
		const struct perf_event_mmap_page *control = ring_of(rings, cpu)->ring.control;

		aux_build_snapshot(records, &(struct aux_record){
						    .offset = __atomic_load_n(&control->aux_head,
									      __ATOMIC_ACQUIRE),
						    .reference = read_tsc(),
						    .index = cpu,
						    .tid = NO_PID,
						    .cpu = cpu,
						    .bytes = rings->bytes.items[cpu],
						    .size_bytes = rings->size_bytes,
					    });
	}
	TRY(buffer_check(records));
	return resume ? switch_trace(rings, PERF_EVENT_IOC_ENABLE) : NULL;
}
