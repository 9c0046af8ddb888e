#include "capture/sampling.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "arch/arch.h"
#include "perfdata/build.h"
#include "perfdata/truncation.h"
#include "perfdata/wall_clock.h"

enum {
	/* No default rate keeps step with a loop that runs at a round one. */
	DEFAULT_HZ = 3989,
	/* Samples a second, for the one thread that unwinds and writes them. */
	CAPACITY = 512000,
	COPYING_CAPACITY = 64000,
	DWARF_STACK_BYTES = 16 << 10,
};

/* What is the same for every event. */
struct settings {
	const struct sampling_options *options;
	enum call_graph_method call_graph;
	uint64_t registers;
	uint64_t frequency_hz;
	uint64_t fields;
	bool inherit;
	bool starts_on_exec;
};

static bool copies_stacks(enum call_graph_method method)
{
	return method == CALL_GRAPH_AUTO || method == CALL_GRAPH_DWARF;
}

static struct sonde_error *settle_call_graph(struct settings *settings,
					     const struct machine *machine, struct notes *notes)
{
	struct machine_identity identity;

	settings->call_graph = settings->options->call_graph.method;
	if (!copies_stacks(settings->call_graph))
		return NULL;
	TRY(machine->identify(machine, &identity));
	settings->registers = arch_sample_registers(arch_from_name(identity.architecture));
	if (settings->registers)
		return NULL;
	notes_warn(notes, "stacks cannot be unwound on %s, so they come from frame pointers alone",
		   identity.architecture);
	settings->call_graph = CALL_GRAPH_FP;
	return NULL;
}

static void settle_frequency(struct settings *settings, const struct machine *machine,
			     struct notes *notes)
{
	uint64_t limit_hz =
		machine_kernel_setting(machine, "perf_event_max_sample_rate", INT64_MAX);
	uint64_t asked_hz = settings->options->frequency_hz;
	uint64_t default_hz =
		copies_stacks(settings->call_graph) ? SAMPLING_COPYING_HZ : DEFAULT_HZ;

	if (settings->options->wakes_reader)
		default_hz = SAMPLING_WAKING_HZ;
	settings->frequency_hz = MIN(asked_hz ? asked_hz : default_hz, limit_hz);
	if (asked_hz > limit_hz && asked_hz != SAMPLING_HIGHEST_HZ)
		notes_warn(notes,
			   "sampling at %" PRIu64 " Hz and not %" PRIu64
			   ", the most that kernel.perf_event_max_sample_rate allows",
			   limit_hz, asked_hz);
}

static void set_rate(struct event *event, const struct settings *settings)
{
	struct perf_event_attr *attr = &event->attr;

	if (attr->sample_period)
		return;
	if (settings->options->period) {
		attr->sample_period = settings->options->period;
	} else if (attr->type == PERF_TYPE_TRACEPOINT && !settings->options->frequency_hz) {
		attr->sample_period = 1;
	} else {
		attr->freq = 1;
		attr->sample_freq = settings->frequency_hz;
		event->has_default_rate = !settings->options->frequency_hz;
	}
}

static void set_copy_size(struct event *event, const struct settings *settings)
{
	struct perf_event_attr *attr = &event->attr;
	uint32_t asked_bytes = settings->options->call_graph.stack_bytes;

	if (asked_bytes) {
		attr->sample_stack_user = asked_bytes;
	} else if (settings->call_graph == CALL_GRAPH_DWARF) {
		attr->sample_stack_user = DWARF_STACK_BYTES;
	} else {
		/*
		 * The kernel copies only what the stack holds, so a generous limit costs just ring
		 * space. A fixed period sets no bound on how much of that is needed.
		 */
		event->may_shrink_copy = attr->freq;
		attr->sample_stack_user = attr->freq ? LARGEST_COPY_BYTES : MODEST_COPY_BYTES;
	}
}

static void set_call_graph(struct event *event, const struct settings *settings)
{
	struct perf_event_attr *attr = &event->attr;
	const struct call_graph_choice *choice = &settings->options->call_graph;

	if (settings->call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = choice->depth;
	attr->exclude_callchain_kernel |= settings->options->user_chains_only;
	/*
	 * Unwinding on the way keeps the kernel's chain, to fall back on. A precise event needs it
	 * for the address that goes with its registers.
	 */
	attr->exclude_callchain_user =
		(settings->call_graph == CALL_GRAPH_DWARF && !attr->precise_ip) ||
		settings->call_graph == CALL_GRAPH_LBR;
	if (settings->call_graph == CALL_GRAPH_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
	}
	if (copies_stacks(settings->call_graph)) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = settings->registers;
		set_copy_size(event, settings);
	}
}

/* With :S, the leader's samples carry the whole group's counts, and the members take none. */
static void set_group_reading(struct event *event, bool is_leader)
{
	event->attr.sample_type |= PERF_SAMPLE_READ;
	event->attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_GROUP;
	/* Only recent kernels can read inherited counts into a sample. */
	event->attr.inherit = 0;
	if (!is_leader) {
		event->attr.freq = 0;
		event->attr.sample_period = 0;
		event->has_default_rate = false;
	}
}

static void configure_event(struct event *event, const struct settings *settings)
{
	struct perf_event_attr *attr = &event->attr;

	set_rate(event, settings);
	set_call_graph(event, settings);
	attr->sample_type |= settings->fields;
	/*
	 * Asked for the period, the kernel samples every software event whatever the fixed period.
	 */
	if (attr->freq || attr->sample_period == 1)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
	if (settings->options->branch_filter) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = settings->options->branch_filter;
	}
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->inherit = settings->inherit;
	attr->disabled = 1;
	attr->enable_on_exec = settings->starts_on_exec;
	/* The clock of jitdump files and of most programs' own logs. */
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

/*
 * At its entry a function has not saved its return address yet, so arm64's walk by frame pointers
 * skips the caller. replay/stack.c takes that from the link register.
 */
static struct sonde_error *sample_link_register(struct event *event, const struct machine *machine)
{
	const struct arch_unwind *unwind = arch_arm64.unwind;
	const char *site = event->probe.sites;
	struct machine_identity identity;

	if (event->probe.kind != EVENT_KPROBE || site[strcspn(site, "+ \n")] == '+' ||
	    isdigit((unsigned char)*site) || !(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		return NULL;
	TRY(machine->identify(machine, &identity));
	if (arch_from_name(identity.architecture) != &arch_arm64)
		return NULL;
	event->attr.sample_type |= PERF_SAMPLE_REGS_INTR;
	event->attr.sample_regs_intr = UINT64_C(1) << unwind->perf_registers[unwind->link];
	return NULL;
}

static struct sonde_error *configure_by_terms(struct event *event, struct settings settings,
					      const struct machine *machine, struct notes *notes)
{
	struct sampling_options options = *settings.options;
	struct call_graph_choice *choice = &options.call_graph;

	choice->stack_bytes = event->call_graph.stack_bytes ?: choice->stack_bytes;
	choice->depth = event->call_graph.depth ?: choice->depth;
	settings.options = &options;
	if (event->has_call_graph) {
		choice->method = event->call_graph.method;
		TRY(settle_call_graph(&settings, machine, notes));
	}
	configure_event(event, &settings);
	return sample_link_register(event, machine);
}

static void set_tracking(struct event_list *events, const struct sampling_options *options)
{
	struct perf_event_attr *attr = &events->events.items[0].attr;

	attr->mmap = attr->mmap2 = attr->build_id = 1;
	attr->comm = attr->comm_exec = attr->task = 1;
	attr->ksymbol = !attr->exclude_kernel;
	attr->mmap_data = options->data_mappings;
	attr->cgroup = !!(attr->sample_type & PERF_SAMPLE_CGROUP);
	/* Each sibling sees the switches of its own core type. */
	vec_for_each (event, &events->events)
		if (event->request == events->events.items[0].request)
			event->attr.context_switch = options->switch_records || options->off_cpu;
}

static struct sonde_error *check_off_cpu(const struct event_list *events, const struct scope *scope)
{
	const struct perf_event_attr *clock = &events->events.items[0].attr;

	if (events->events.count != 2 || clock->type != PERF_TYPE_SOFTWARE ||
	    clock->config > PERF_COUNT_SW_TASK_CLOCK)
		return error_new(
			SONDE_ERROR_USAGE,
			"--off-cpu adds waiting time to running time, so its one event is cpu-clock or task-clock");
	if (clock->sample_type & ~BUILD_SAMPLE_FIELDS)
		return error_new(SONDE_ERROR_USAGE,
				 "--off-cpu cannot go with branch stacks, -d, -W or :S");
	if (cpu_set_count(&scope->cpus))
		return error_new(SONDE_ERROR_USAGE,
				 "--off-cpu cannot go with -C, as a wait may end on any CPU");
	return NULL;
}

/* A thread that is read from outside has no frame pointer to follow, so its stack is copied. */
static struct sonde_error *configure_off_cpu(struct event_list *events, struct settings settings,
					     const struct machine *machine)
{
	struct event *clock = &events->events.items[0], *stacks = clock + 1;
	struct sampling_options options = { .period = 1,
					    .call_graph.stack_bytes =
						    settings.options->call_graph.stack_bytes };

	clock->name = WALL_CLOCK_EVENT;
	if (clock->user_only_name)
		clock->user_only_name = WALL_CLOCK_EVENT ":u";
	clock->attr.sample_type |= PERF_SAMPLE_PERIOD;

	stacks->name = stacks->user_only_name = WAIT_STACKS_EVENT;
	stacks->attr = (struct perf_event_attr){ .type = stacks->attr.type,
						 .size = stacks->attr.size,
						 .config = stacks->attr.config,
						 .exclude_kernel = clock->attr.exclude_kernel,
						 .exclude_hv = clock->attr.exclude_hv };
	settings.options = &options;
	TRY(settle_call_graph(&settings, machine, NULL));
	configure_event(stacks, &settings);
	return NULL;
}

struct sonde_error *sampling_configure(struct event_list *events,
				       const struct sampling_options *options,
				       const struct scope *scope, const struct machine *machine,
				       struct notes *notes)
{
	struct settings settings = {
		.options = options,
		.fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			  options->extra_fields,
		.inherit =
			!options->no_inherit && !scope->tids.count && !scope_is_system_wide(scope),
		.starts_on_exec = !scope_is_attached(scope) && !scope_is_system_wide(scope),
	};

	if (options->frequency_hz && options->period)
		return error_new(SONDE_ERROR_USAGE,
				 "-F and -c both set the rate; give one of them");
	if (options->branch_filter && options->call_graph.method == CALL_GRAPH_LBR)
		return error_new(SONDE_ERROR_USAGE, "the CPU has one branch stack, so -b and -j "
						    "cannot go with --call-graph lbr");
	TRY(settle_call_graph(&settings, machine, notes));
	settle_frequency(&settings, machine, notes);

	for (size_t i = 0; i < events->events.count; i++) {
		struct event *event = &events->events.items[i];

		TRY(configure_by_terms(event, settings, machine, notes));
		if (!events->events.items[event->leader].sample_read)
			continue;
		set_group_reading(event, event->leader == i);
		if (settings.inherit)
			notes_warn(notes, "with :S, new threads and children are not followed");
	}
	set_tracking(events, options);
	if (!options->off_cpu)
		return NULL;
	TRY(check_off_cpu(events, scope));
	return configure_off_cpu(events, settings, machine);
}

uint64_t sampling_capacity(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER ? COPYING_CAPACITY : CAPACITY;
}

static size_t count_default_rates(const struct event_list *events)
{
	size_t count = 0;

	vec_for_each (event, &events->events)
		count += event->has_default_rate && event_is_first_sibling(events, event);
	return count;
}

struct sonde_error *sampling_fit_default_rates(struct event_list *events, const struct scope *scope,
					       const struct machine *machine, struct notes *notes)
{
	struct cpu_set cpus = scope->cpus;
	uint64_t lowered_hz = 0, count = count_default_rates(events);

	if (!count)
		return NULL;
	if (!cpu_set_count(&cpus))
		TRY(cpu_set_online(machine, &cpus));

	uint64_t most_busy = scope->tids.count && !scope->pids.count
				     ? MIN(scope->tids.count, cpu_set_count(&cpus))
				     : cpu_set_count(&cpus);

	vec_for_each (event, &events->events) {
		/* An odd rate is no round one. */
		uint64_t most_hz = sampling_capacity(&event->attr) / most_busy / count | 1;

		if (event->has_default_rate && event->attr.sample_freq > most_hz)
			event->attr.sample_freq = lowered_hz = most_hz;
	}
	if (lowered_hz)
		notes_inform(notes,
			     "to keep up with %" PRIu64 " CPUs, sampling is at %" PRIu64
			     " Hz; -F sets another rate",
			     most_busy, lowered_hz);
	return NULL;
}
