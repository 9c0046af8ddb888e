#include "branch/trigger.h"

#include "binary/binary.h"

/* The dynamic linker calls this for debuggers, before it runs a new library's constructors. */
#define LOADER_HOOK "_dl_debug_state"

/* Where one binary gets breakpoints, as offsets in its file. */
struct targets {
	bool is_known;
	u64_vec entries;
	u64_vec loader_hooks;
};

struct trigger {
	const char *name;
	struct tracer *tracer;
	struct live_code *code;
	/* By binary_index(). */
	VEC(struct targets) targets;
	bool is_armed;
	bool was_found;
	/* The name is that of a function which picks one of several others when it is loaded. */
	bool is_indirect;
};

static struct sonde_error *list_offsets(struct binary *binary, const char *name, u64_vec *offsets,
					bool *is_indirect)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	const struct elf_file *file = binary_code_file(binary);

	if (!file)
		return NULL;
	TRY(binary_list_functions(binary, name, &symbols));
	vec_for_each (symbol, &symbols) {
		struct cursor code = elf_file_at_address(file, (*symbol)->start);

		if ((*symbol)->standing == STANDING_RESOLVER)
			*is_indirect = true;
		else if (!code.failed && !strstr((*symbol)->name, ".cold"))
			TRY(vec_push(offsets, code.next - file->content.start));
	}
	return NULL;
}

/* Yields null for code that has no file of the process's own. */
static struct sonde_error *find_targets(struct trigger *trigger, const struct mapping *mapping,
					const struct targets **result)
{
	struct binary *binary = mapping ? mapping->binary : NULL;

	*result = NULL;
	if (!binary || binary_get_kind(binary) != BINARY_ELF)
		return NULL;
	if (binary_index(binary) >= trigger->targets.count)
		TRY(vec_resize(&trigger->targets, binary_index(binary) + 1));

	struct targets *targets = &trigger->targets.items[binary_index(binary)];
	if (!targets->is_known) {
		targets->is_known = true;
		TRY(list_offsets(binary, trigger->name, &targets->entries, &trigger->is_indirect));
		TRY(list_offsets(binary, LOADER_HOOK, &targets->loader_hooks, &(bool){ false }));
		trigger->was_found |= targets->entries.count > 0;
	}
	*result = targets;
	return NULL;
}

static struct sonde_error *plant_all(struct tracee_memory *memory, const struct mapping *mapping,
				     const u64_vec *offsets)
{
	vec_for_each (offset, offsets) {
		uint64_t distance = *offset - mapping->file_offset;

		if (distance < mapping->end - mapping->start)
			TRY(tracee_memory_plant(memory, mapping->start + distance));
	}
	return NULL;
}

static struct sonde_error *read_space(struct trigger *trigger, const struct tracee *tracee,
				      const struct space **space)
{
	TRY(live_code_refresh(trigger->code, tracee->process->pid, tracee->tid));
	*space = live_code_task(trigger->code, tracee->process->pid, tracee->tid).user_space;
	return NULL;
}

static struct sonde_error *arm_process(struct trigger *trigger, const struct tracee *tracee)
{
	const struct targets *targets;
	const struct space *space;

	TRY(read_space(trigger, tracee, &space));
	for (struct mapping mapping = { 0 }; space_next(space, mapping.end, &mapping);) {
		TRY(find_targets(trigger, &mapping, &targets));
		if (!targets)
			continue;
		TRY(plant_all(&tracee->process->memory, &mapping, &targets->entries));
		TRY(plant_all(&tracee->process->memory, &mapping, &targets->loader_hooks));
	}
	return NULL;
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

struct sonde_error *trigger_new(const char *name, struct tracer *tracer, struct live_code *code,
				bool running, struct trigger **result)
{
	CLEANUP(trigger_freep) struct trigger *trigger = calloc(1, sizeof(*trigger));

	if (!trigger)
		return error_no_memory();
	*trigger = (struct trigger){ name, tracer, code, .is_armed = true };
	if (running)
		TRY(trigger_arm(trigger));
	if (running && !trigger->was_found)
		return trigger_explain_miss(trigger);
	*result = TAKE(trigger);
	return NULL;
}

void trigger_free(struct trigger *trigger)
{
	vec_for_each (targets, &trigger->targets) {
		vec_free(&targets->entries);
		vec_free(&targets->loader_hooks);
	}
	vec_free(&trigger->targets);
	free(trigger);
}

static struct sonde_error *is_at_entry(struct trigger *trigger, const struct tracee *tracee,
				       bool *at_entry)
{
	const struct targets *targets;
	const struct space *space;

	TRY(read_space(trigger, tracee, &space));
	const struct mapping *mapping = space_find(space, tracee_pc(tracee));
	TRY(find_targets(trigger, mapping, &targets));
	if (targets)
		vec_for_each (offset, &targets->entries)
			*at_entry |= *offset ==
				     tracee_pc(tracee) - mapping->start + mapping->file_offset;
	return NULL;
}

struct sonde_error *trigger_take(struct trigger *trigger, const struct stop *stop, bool *hit)
{
	*hit = false;
	if (!trigger->is_armed || (stop->kind != STOP_BREAKPOINT && stop->kind != STOP_EXEC))
		return NULL;
	if (stop->kind == STOP_BREAKPOINT)
		TRY(is_at_entry(trigger, stop->tracee, hit));
	return *hit ? NULL : arm_process(trigger, stop->tracee);
}

void trigger_resume(const struct stop *stop)
{
	if (stop->kind != STOP_END)
		tracee_resume(stop->tracee, stop->kind == STOP_BREAKPOINT ? PACE_PASS : PACE_RUN);
}

struct sonde_error *trigger_explain_miss(const struct trigger *trigger)
{
	if (trigger->was_found)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"the trigger '%s' was never called\n"
			"if the compiler has inlined it, mark it noinline or name its caller",
			trigger->name);
	if (trigger->is_indirect)
		return error_new(
			SONDE_ERROR_NOT_FOUND,
			"the trigger '%s' stands for one of several functions, depending on the CPU\n"
			"name that function or its caller",
			trigger->name);
	return error_new(SONDE_ERROR_NOT_FOUND,
			 "neither the program nor its libraries have a function '%s'\n"
			 "check the spelling, and that it was not inlined or stripped",
			 trigger->name);
}
