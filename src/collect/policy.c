#include "collect/policy.h"

#include "collect/cpu_time.h"
#include "collect/off_cpu.h"
#include "collect/short_tasks.h"
#include "event/parse.h"
#include "perfdata/build.h"

static bool measures_cpu_time(const struct event *event)
{
	if (event->generic_type == PERF_TYPE_HARDWARE)
		return event->generic_config == PERF_COUNT_HW_CPU_CYCLES;
	return event->generic_type == PERF_TYPE_SOFTWARE &&
	       event->generic_config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Only some tasks' whole CPU time can be checked: not a machine's, nor a side that the user chose.
 */
static struct sonde_error *add_accounting(struct plan *plan,
					  const struct sampling_options *sampling)
{
	const struct event *event = &plan->events.events.items[0];
	uint64_t fields = event->attr.sample_type;
	bool is_alone = plan->events.events.count == 1;

	if (scope_is_system_wide(&plan->scope) || !measures_cpu_time(event) ||
	    !event->user_only_name || !(is_alone || sampling->off_cpu) || sampling->no_inherit ||
	    fields & ~BUILD_SAMPLE_FIELDS || !(fields & PERF_SAMPLE_PERIOD))
		return NULL;
	TRY(vec_push(&plan->collectors, COLLECTOR_CPU_TIME));
	if (is_alone && event->attr.inherit && event->attr.freq && !sampling->frequency_hz)
		TRY(vec_push(&plan->collectors, COLLECTOR_SHORT_TASKS));
	return NULL;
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
	plan->flatten_stacks |= sampling.call_graph.method == CALL_GRAPH_AUTO;

	TRY(scope_check(&plan->scope));
	vec_for_each (text, &wishes->names)
		TRY(event_list_parse(events, machine, *text));
	if (!events->events.count)
		TRY(sampling.off_cpu ? event_list_parse(events, machine, "cpu-clock")
				     : event_list_add_default(events, machine, notes));
	if (sampling.off_cpu) {
		TRY(event_list_parse(events, machine, "context-switches"));
		TRY(vec_push(&plan->collectors, COLLECTOR_OFF_CPU));
	}
	TRY(sampling_configure(events, &sampling, &plan->scope, machine, notes));
	return wishes->no_accounting ? NULL : add_accounting(plan, &sampling);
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
		attr->exclude_callchain_user = 1;
		attr->sample_max_stack = 1;
	}
}

struct sonde_error *policy_for_scheduler(struct plan *plan, const struct event_wishes *wishes,
					 const struct machine *machine, struct notes *notes)
{
	plan->scope.all_cpus = !cpu_set_count(&plan->scope.cpus);
	plan->no_runtime_support = wishes->sampling.call_graph.method == CALL_GRAPH_NONE;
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
