#include "cli/scope_flags.h"

#include <limits.h>

#include "base/parse.h"
#include "base/words.h"
#include "event/machine_local.h"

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
	{ 'p', "pid", "PIDS", FLAG_CUSTOM, offsetof(struct scope, pids),
	  "running processes, with all their threads", .parse = scope_parse_ids },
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

struct machine scope_flags_machine(void)
{
	return machine_local(secure_getenv("SONDE_MACHINE_ROOT"));
}
