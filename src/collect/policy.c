#include "collect/policy.h"

#include <inttypes.h>

#include "collect/cpu_time.h"
#include "collect/off_cpu.h"
#include "collect/processes.h"
#include "collect/rate_control.h"
#include "collect/runtimes.h"
#include "collect/wait_events.h"
#include "event/modifiers.h"
#include "event/parse.h"
#include "perfdata/build.h"
#include "runtime/program.h"

static bool measures_cpu_time(const struct event *event)
{
	if (event->generic_type == PERF_TYPE_HARDWARE)
		return event->generic_config == PERF_COUNT_HW_CPU_CYCLES;
	return event->generic_type == PERF_TYPE_SOFTWARE &&
	       event->generic_config <= PERF_COUNT_SW_TASK_CLOCK;
}

/*
 * Only some tasks' whole CPU time can be checked: not a machine's, nor an app's, whose processes
 * come and go, nor a side that the user chose.
 */
static struct sonde_error *add_accounting(struct plan *plan,
					  const struct sampling_options *sampling)
{
	const struct event *event = &plan->events.events.items[0];
	uint64_t fields = event->attr.sample_type;
	bool is_alone = plan->events.request_count == 1;

	if (scope_is_system_wide(&plan->scope) || plan->scope.app || !measures_cpu_time(event) ||
	    !event->user_only_name || !(is_alone || sampling->off_cpu) || sampling->no_inherit ||
	    fields & ~BUILD_SAMPLE_FIELDS || !(fields & PERF_SAMPLE_PERIOD))
		return NULL;
	TRY(vec_push(&plan->collectors, COLLECTOR_CPU_TIME));
	if (is_alone && event->attr.inherit && event->has_default_rate)
		TRY(vec_push(&plan->collectors, COLLECTOR_RATE_CONTROL));
	return NULL;
}

static bool is_known_as_python(const struct plan *plan, const struct machine *machine)
{
	if (!machine->is_local || scope_is_system_wide(&plan->scope))
		return false;
	vec_for_each (pid, &plan->scope.pids)
		if (process_is_python(*pid))
			return true;
	return plan->command && !scope_is_attached(&plan->scope) &&
	       command_is_python(plan->command[0]);
}

static struct sonde_error *check_frequency(uint64_t asked_hz, const struct machine *machine)
{
	uint64_t limit_hz =
		machine_kernel_setting(machine, "perf_event_max_sample_rate", INT64_MAX);

	if (asked_hz <= limit_hz || asked_hz == SAMPLING_HIGHEST_HZ)
		return NULL;
	return error_new(SONDE_ERROR_LIMIT,
			 "kernel.perf_event_max_sample_rate allows only %" PRIu64 " Hz", limit_hz);
}

/* The samples of a delay are dropped, so no later one may stand for a time before it. */
static struct sonde_error *check_delay(const struct event_list *events, bool off_cpu)
{
	bool reads_totals = false;

	vec_for_each (event, &events->events)
		reads_totals |= event->sample_read;
	if (!reads_totals && !off_cpu)
		return NULL;
	return error_new(SONDE_ERROR_USAGE, "-D cannot go with --off-cpu or :S\n"
					    "record all, and give --time to 'sonde report'");
}

struct sonde_error *policy_for_profile(struct plan *plan, const struct event_wishes *wishes,
				       const struct machine *machine, struct notes *notes)
{
	struct sampling_options sampling = wishes->sampling;
	struct event_list *events = &plan->events;

	if (wishes->data_addresses) {
		sampling.extra_fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
		sampling.data_mappings = true;
	}
	if (wishes->weights)
		sampling.extra_fields |= PERF_SAMPLE_WEIGHT;
	if (wishes->describes_processes)
		TRY(vec_push(&plan->collectors, COLLECTOR_PROCESSES));
	/* The samples that sonde makes of waits could not have this field. */
	if (wishes->describes_processes && scope_is_system_wide(&plan->scope) && !sampling.off_cpu)
		sampling.extra_fields |= PERF_SAMPLE_CGROUP;
	plan->flatten_stacks |= sampling.call_graph.method == CALL_GRAPH_AUTO;

	bool reads_runtimes = plan->flatten_stacks && !plan->no_runtime_support;

	plan->is_for_python = reads_runtimes && is_known_as_python(plan, machine);
	sampling.wakes_reader = plan->is_for_python;
	TRY(scope_check(&plan->scope));
	TRY(event_list_parse_filtered(events, machine, &wishes->names, &wishes->filters));
	/* Only a PMU has branch stacks or latencies, so those get its refusal. */
	if (!sampling.branch_filter && sampling.call_graph.method != CALL_GRAPH_LBR &&
	    !wishes->weights)
		TRY(event_list_fall_back(events, machine, notes));
	if (!events->events.count)
		TRY(sampling.off_cpu ? event_list_parse(events, machine, "cpu-clock")
				     : event_list_add_default(events, machine, notes));
	if (sampling.off_cpu) {
		TRY(event_list_parse(events, machine, "context-switches"));
		TRY(vec_push(&plan->collectors, COLLECTOR_OFF_CPU));
	}
	TRY(event_list_confine(events, wishes->user_only, wishes->kernel_only));
	if (wishes->strict_frequency)
		TRY(check_frequency(sampling.frequency_hz, machine));
	if (plan->delay_ns)
		TRY(check_delay(events, sampling.off_cpu));
	TRY(sampling_configure(events, &sampling, &plan->scope, machine, notes));
	if (sampling.off_cpu && !wishes->no_wait_causes)
		TRY(wait_events_add(events, machine));
	if (!wishes->no_accounting && !plan->delay_ns)
		TRY(add_accounting(plan, &sampling));
	if (!plan_has_collector(plan, COLLECTOR_RATE_CONTROL))
		TRY(sampling_fit_default_rates(events, &plan->scope, machine, notes));
	/* It comes last, to see what the others have added in a round. */
	if (reads_runtimes)
		TRY(vec_push(&plan->collectors, COLLECTOR_RUNTIMES));
	return NULL;
}

/* sonde has no use for the last, but `perf sched latency` takes its run times from it. */
static const char *const tracepoints[] = {
	"sched:sched_switch",       "sched:sched_waking",       "sched:sched_wakeup_new",
	"sched:sched_migrate_task", "sched:sched_stat_runtime",
};

/* Only a switch's stack is shown. The others keep a short chain, or perf would show none at all. */
static void spare_stacks(struct event_list *events)
{
	for (size_t i = 1; i < ARRAY_SIZE(tracepoints); i++) {
		struct perf_event_attr *attr = &events->events.items[i].attr;

		if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
			continue;
		attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
		attr->sample_regs_user = attr->sample_stack_user = 0;
		events->events.items[i].may_shrink_copy = false;
		attr->exclude_callchain_user = 1;
		attr->sample_max_stack = 1;
	}
}

struct sonde_error *policy_for_scheduler(struct plan *plan, const struct event_wishes *wishes,
					 const struct machine *machine, struct notes *notes)
{
	plan->scope.all_cpus = !cpu_set_count(&plan->scope.cpus);
	/* To read them would be to add switches. */
	plan->no_runtime_support = true;
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		TRY(event_list_parse(&plan->events, machine, tracepoints[i]));
	TRY(policy_for_profile(plan, wishes, machine, notes));
	spare_stacks(&plan->events);
	return NULL;
}

struct sonde_error *policy_for_memory(struct plan *plan, const struct event_wishes *wishes,
				      const struct memory_event_options *memory,
				      const struct machine *machine, struct notes *notes)
{
	CLEANUP(buffer_free) struct buffer names = { 0 };

	if (!wishes->names.count) {
		TRY(memory_events_choose(machine, memory, notes, &names));
		TRY(event_list_parse(&plan->events, machine, buffer_string(&names)));
		notes_inform(notes, "sampling %s", buffer_string(&names));
	}
	return policy_for_profile(plan, wishes, machine, notes);
}
