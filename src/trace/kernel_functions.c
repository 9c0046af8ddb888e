#include "trace/kernel_functions.h"

#include <ctype.h>
#include <dlfcn.h>

#include "collect/kernel_calls.h"
#include "event/probe.h"
#include "perfdata/calls.h"

static struct sonde_error *plan_function(struct function_finder *finder, size_t function,
					 struct plan *plan)
{
	const char *entry =
		kernel_calls_format_plan(&finder->arena, function,
					 timed_name_without_prefix(finder->names->items[function]));

	finder->is_found.items[function] = finder->is_kernels.items[function] = true;
	return entry ? vec_push(&plan->collectors, entry) : error_no_memory();
}

struct sonde_error *kernel_functions_plan_named(struct function_finder *finder, struct plan *plan)
{
	for (size_t function = 0; function < finder->names->count; function++)
		if (text_starts_with(finder->names->items[function], TIMED_KERNEL_PREFIX))
			TRY(plan_function(finder, function, plan));
	return NULL;
}

static bool is_identifier(const char *name)
{
	while (isalnum((unsigned char)*name) || *name == '_')
		name++;
	return !*name;
}

/* By trying it, which also shows that this user may. */
static bool can_probe_here(const char *name)
{
	CLEANUP(dynamic_probes_close) struct dynamic_probes probes = { 0 };
	uint64_t id;

	return !error_discard(kprobes_open(&probes) ?: kprobes_define(&probes, false, name, &id));
}

static bool is_listed(const struct machine *machine, const char *name)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(probe_search_free) struct probe_search search = { 0 };
	/* Only a pattern is looked up. */
	const char *pattern = arena_printf(&arena, "kprobe:[%c]%s", *name, name + 1);

	return pattern && !error_discard(probe_search(machine, pattern, &arena, &search)) &&
	       search.sites.count;
}

/* The kernel has its own snprintf and memcpy, but whoever asks for those means the C library's. */
static bool is_candidate(const struct function_finder *finder, const struct machine *machine,
			 size_t function)
{
	const char *name = finder->names->items[function];

	return !finder->is_found.items[function] && !finder->passed_over.items[function] &&
	       is_identifier(name) && !dlsym(RTLD_DEFAULT, name) &&
	       (machine->is_local ? can_probe_here(name) : is_listed(machine, name));
}

bool kernel_functions_are_possible(const struct function_finder *finder,
				   const struct machine *machine)
{
	for (size_t function = 0; function < finder->names->count; function++)
		if (is_candidate(finder, machine, function))
			return true;
	return false;
}

struct sonde_error *kernel_functions_plan_missing(struct function_finder *finder,
						  const struct machine *machine, struct plan *plan)
{
	for (size_t function = 0; function < finder->names->count; function++) {
		if (!is_candidate(finder, machine, function))
			continue;
		notes_inform(finder->notes, "the program has no %s, so the kernel's is timed",
			     finder->names->items[function]);
		TRY(plan_function(finder, function, plan));
	}
	return NULL;
}
