#include "trace/trigger.h"

static struct sonde_error *plant_all(const struct tracee *tracee, const struct entries *entries)
{
	vec_for_each (address, &entries->functions)
		TRY(tracee_memory_plant(&tracee->process->memory, *address));
	vec_for_each (address, &entries->loader_hooks)
		TRY(tracee_memory_plant(&tracee->process->memory, *address));
	return NULL;
}

static struct sonde_error *arm_process(struct trigger *trigger, const struct tracee *tracee)
{
	CLEANUP(entries_free) struct entries entries = { 0 };

	TRY(entry_finder_list(trigger->finder, tracee->process->pid, tracee->tid, &entries));
	return plant_all(tracee, &entries);
}

struct sonde_error *trigger_arm(struct trigger *trigger)
{
	CLEANUP(index_map_free) struct index_map armed = { 0 };
	const struct tracee *tracee;
	struct index_map_entry *entry;
	bool is_new;

	trigger->is_armed = true;
	for (size_t i = 0; (tracee = tracer_thread(trigger->tracer, i)); i++) {
		TRY(index_map_insert(&armed, tracee->process->pid, &entry, &is_new));
		if (is_new)
			TRY(arm_process(trigger, tracee));
	}
	return NULL;
}

void trigger_disarm(struct trigger *trigger)
{
	trigger->is_armed = false;
	tracer_lift_breakpoints(trigger->tracer);
}

struct sonde_error *trigger_start(struct trigger *trigger, struct entry_finder *finder,
				  struct tracer *tracer, bool running)
{
	*trigger = (struct trigger){ finder, tracer, .is_armed = true };
	if (!running)
		return NULL;
	TRY(trigger_arm(trigger));
	return finder->was_found ? NULL : entry_finder_explain_miss(finder);
}

struct sonde_error *trigger_take(struct trigger *trigger, const struct stop *stop, bool *hit)
{
	CLEANUP(entries_free) struct entries entries = { 0 };
	const struct tracee *tracee = stop->tracee;

	*hit = false;
	if (!trigger->is_armed || (stop->kind != STOP_BREAKPOINT && stop->kind != STOP_EXEC))
		return NULL;
	TRY(entry_finder_list(trigger->finder, tracee->process->pid, tracee->tid, &entries));
	vec_for_each (address, &entries.functions)
		*hit |= stop->kind == STOP_BREAKPOINT && *address == tracee_pc(tracee);
	return *hit ? NULL : plant_all(tracee, &entries);
}

void trigger_resume(const struct stop *stop)
{
	if (stop->kind != STOP_END)
		tracee_resume(stop->tracee, stop->kind == STOP_BREAKPOINT ? PACE_PASS : PACE_RUN);
}
