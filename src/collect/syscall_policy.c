#include "collect/syscall_policy.h"

#include "collect/syscalls.h"
#include "event/parse.h"
#include "event/tracepoint.h"
#include "os/rights.h"
#include "perfdata/syscall_tracker.h"

/* Unlike other tracepoints, these two ask for no more than the right to sample the kernel. */
static struct sonde_error *check_tracepoints(const struct machine *machine)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };
	struct rights rights = rights_read(machine);
	uint64_t id;

	if (!rights_allow(&rights, PARANOID_KERNEL))
		return error_new(SONDE_ERROR_PERMISSION,
				 "this user may not use tracepoints\nrun as root, or: %s",
				 rights_paranoid_command(&rights, PARANOID_KERNEL));
	TRY_WRAP(tracepoint_find_root(machine, &root), "tracepoints cannot be used");
	TRY_WRAP(tracepoint_read_id(machine, buffer_string(&root), SYSCALL_ENTER_EVENT, &id),
		 "the kernel has no tracepoints for system calls");
	return NULL;
}

static void keep_user_stack_only(struct event *event)
{
	event->attr.exclude_callchain_kernel = 1;
	/* That address is the tracepoint's own, and would need the kernel's symbols. */
	event->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_IP;
	/* In user space alone the event would open, and see nothing. */
	event->user_only_name = NULL;
}

static struct sonde_error *plan_each_call(struct plan *plan, const struct event_wishes *wishes,
					  const struct machine *machine, struct notes *notes)
{
	struct event_wishes bare = *wishes;

	/* Nothing rations stacks here, and they would crowd out the calls. */
	bare.sampling.call_graph.method = CALL_GRAPH_NONE;
	TRY(event_list_parse(&plan->events, machine, SYSCALL_ENTER_EVENT "," SYSCALL_EXIT_EVENT));
	TRY(policy_for_profile(plan, &bare, machine, notes));
	vec_for_each (event, &plan->events.events)
		keep_user_stack_only(event);
	return vec_push(&plan->collectors, PLANNED_EACH_SYSCALL);
}

static struct sonde_error *plan_tallies(struct plan *plan, const struct event_wishes *wishes,
					const struct machine *machine, struct notes *notes)
{
	bool has_stacks = wishes->sampling.call_graph.method != CALL_GRAPH_NONE;

	/* The first event also brings the names of processes. */
	TRY(event_list_parse(&plan->events, machine, has_stacks ? SYSCALL_ENTER_EVENT : "dummy"));
	TRY(vec_push(&plan->collectors, COLLECTOR_SYSCALLS));
	TRY(policy_for_profile(plan, wishes, machine, notes));
	if (has_stacks)
		keep_user_stack_only(plan->events.events.items);
	return vec_push(&plan->collectors, PLANNED_SYSCALL_TOTALS);
}

static struct sonde_error *plan_waits(struct plan *plan, const struct event_wishes *wishes,
				      const struct machine *machine, struct notes *notes)
{
	struct event_wishes waits = *wishes;

	waits.sampling.off_cpu = waits.no_accounting = true;
	/* Running time is not shown, so it is sampled as little as can be. */
	waits.sampling.frequency_hz = 1;
	TRY(event_list_parse(&plan->events, machine, "cpu-clock:u"));
	TRY(policy_for_profile(plan, &waits, machine, notes));
	return vec_push(&plan->collectors, PLANNED_SYSCALL_TOTALS);
}

struct sonde_error *policy_for_syscalls(struct plan *plan, const struct event_wishes *wishes,
					bool keeps_each, const struct machine *machine,
					struct notes *notes)
{
	struct sonde_error *refusal = check_tracepoints(machine);

	if (refusal && (keeps_each || scope_is_system_wide(&plan->scope)))
		return refusal;
	if (refusal) {
		notes_demote(notes, error_wrap(refusal, "calls are not counted, only the waits "
							"in them"));
		return plan_waits(plan, wishes, machine, notes);
	}
	/* To read an interpreter's frames at each call would be to hold it up, and to add calls. */
	plan->no_runtime_support = true;
	return (keeps_each ? plan_each_call : plan_tallies)(plan, wishes, machine, notes);
}
