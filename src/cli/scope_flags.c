#include "cli/scope_flags.h"

#include <limits.h>

#include "base/parse.h"
#include "base/words.h"
#include "binary/probe_sites.h"
#include "cli/app.h"
#include "cli/console.h"
#include "event/machine_local.h"
#include "os/search/containers.h"

struct sonde_error *scope_parse_ids(const char *value, void *field)
{
	CLEANUP(freep) char *copy = strdup(value);
	int_vec *ids = field;
	uint64_t id;

	if (!copy)
		return error_no_memory();
	/* Spaces and line breaks separate too, as in -p "$(pidof NAME)". */
	for (char *rest = copy, *word; (word = words_next(&rest, ", \n"));) {
		if (!*word)
			continue;
		if (!parse_u64(word, &id) || id == 0 || id > INT_MAX)
			return error_new(SONDE_ERROR_USAGE, "'%s' is not a process or thread ID",
					 word);
		TRY(vec_push(ids, (int)id));
	}
	return ids->count ? NULL : error_new(SONDE_ERROR_USAGE, "no ID is given");
}

struct sonde_error *scope_parse_cpus(const char *value, void *field)
{
	TRY(cpu_set_parse(value, field));
	return cpu_set_count(field) ? NULL : error_new(SONDE_ERROR_USAGE, "no CPU is given");
}

static bool has_cgroup(const struct scope *scope, const char *name)
{
	vec_for_each (cgroup, &scope->cgroups)
		if (strcmp(*cgroup, name) == 0)
			return true;
	return false;
}

static struct sonde_error *parse_cgroups(const char *value, void *field)
{
	struct scope *scope = field;
	char *rest = arena_strdup(&scope->arena, value);

	if (!rest)
		return error_no_memory();
	/* perf wants a cgroup's name repeated for each event. */
	for (const char *name; (name = words_next(&rest, ","));)
		if (*name && !has_cgroup(scope, name))
			TRY(vec_push(&scope->cgroups, name));
	return scope->cgroups.count ? NULL : error_new(SONDE_ERROR_USAGE, "no cgroup is given");
}

const struct flag scope_flags[] = {
	SCOPE_PROCESS_FLAGS(0),
	{ 't', "tid", "TIDS", FLAG_CUSTOM, offsetof(struct scope, tids), "running threads",
	  .parse = scope_parse_ids },
	{ 'a', "all-cpus", NULL, FLAG_ON, offsetof(struct scope, all_cpus),
	  "everything, on every CPU" },
	{ 'C', "cpu", "CPUS", FLAG_CUSTOM, offsetof(struct scope, cpus),
	  "everything on these CPUs, such as 0,2-3", .parse = scope_parse_cpus },
	{ 'G', "cgroup", "CGROUPS", FLAG_CUSTOM, 0, "these cgroups, as paths below the cgroup root",
	  .parse = parse_cgroups },
	{ 0, "for-each-cgroup", "CGROUPS", FLAG_CUSTOM, 0, "the same as -G",
	  .parse = parse_cgroups },
	{ 0 },
};

void scope_default_to_machine(struct scope *scope)
{
	if (scope_is_attached(scope) || scope_is_system_wide(scope))
		return;
	scope->all_cpus = true;
	/* Someone who has only forgotten the command would wait in vain. */
	if (isatty(STDERR_FILENO))
		console_notice("with no command and no -p, the whole machine is measured");
}

/* As elsewhere, the ID of any thread stands for its process. Null if there is none. */
static struct listed_process *find_given(const struct process_list *list, pid_t id)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	struct listed_process *process = process_list_find(list, id);

	if (process || error_discard(machine_read(list->machine, &status, "/proc/%d/status", id)))
		return process;

	const char *line = strstr(buffer_string(&status), "\nTgid:");

	return line ? process_list_find(list, atoi(line + strlen("\nTgid:"))) : NULL;
}

static struct sonde_error *choose_processes(struct process_list *list, const struct scope *scope)
{
	if (scope->container)
		TRY(containers_choose(list, scope->container));
	if (scope->name_pattern)
		TRY(process_list_choose_named(list, scope->name_pattern, scope->container));
	vec_for_each (pid, &scope->pids) {
		struct listed_process *process = find_given(list, *pid);

		if (!process)
			return error_new(SONDE_ERROR_NOT_FOUND, "there is no process %d", *pid);
		process->is_chosen = true;
	}
	return NULL;
}

static void warn_of_children(struct process_list *list, struct notes *notes)
{
	size_t count = process_list_choose_descendants(list);

	if (count)
		notes_warn(
			notes,
			"%zu child process%s running already, and left out; --with-children takes %s in",
			count, count == 1 ? " is" : "es are", count == 1 ? "it" : "them");
}

struct sonde_error *scope_find_processes(struct scope *scope, const struct machine *machine,
					 struct notes *notes)
{
	CLEANUP(process_list_free) struct process_list list = { 0 };
	bool searches = scope->name_pattern || scope->container;

	TRY(scope_check(scope));
	if (scope->app && (searches || scope->pids.count || scope->tids.count))
		return error_new(
			SONDE_ERROR_USAGE,
			"--app chooses the processes, so -p, -t, --name and --container cannot");
	if (scope->app)
		return app_await(scope, machine, notes);
	if (!searches && !scope->pids.count)
		return scope->with_children
			       ? error_new(SONDE_ERROR_USAGE,
					   "--with-children needs -p, --name or --container")
			       : NULL;
	if (!searches && !scope->with_children) {
		/* What is wrong with plain IDs is told when they are attached to. */
		if (!error_discard(process_list_read(&list, machine)) &&
		    !error_discard(choose_processes(&list, scope)))
			warn_of_children(&list, notes);
		return NULL;
	}

	TRY(process_list_read(&list, machine));
	TRY(choose_processes(&list, scope));
	if (scope->with_children)
		process_list_choose_descendants(&list);
	scope->pids.count = 0;
	scope->pids_were_found = true;
	vec_for_each (process, &list.items)
		if (process->is_chosen)
			TRY(vec_push(&scope->pids, process->pid));
	warn_of_children(&list, notes);
	return NULL;
}

struct machine scope_flags_machine(void)
{
	struct machine machine = machine_local(secure_getenv("SONDE_MACHINE_ROOT"));

	machine.search_program = probe_sites_find_here;
	return machine;
}
