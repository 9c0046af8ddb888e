#include "event/scope.h"

#include "base/map.h"
#include "base/parse.h"
#include "event/machine_local.h"
#include "os/cgroup.h"
#include "os/process.h"

void scope_free(struct scope *scope)
{
	vec_free(&scope->pids);
	vec_free(&scope->tids);
	vec_free(&scope->cgroups);
	arena_free(&scope->arena);
}

void places_free(struct places *places)
{
	vec_for_each (fd, &places->cgroup_fds)
		closep(fd);
	vec_free(&places->cgroup_fds);
	vec_free(&places->list);
	places->cpus = (struct cpu_set){ 0 };
}

struct sonde_error *scope_check(const struct scope *scope)
{
	if (scope_is_attached(scope) && scope_is_system_wide(scope))
		return error_new(SONDE_ERROR_USAGE,
				 "%s follow threads, while -a, -C and -G watch CPUs; "
				 "choose one kind",
				 scope->app ? "--app and -p"
				 : scope->name_pattern || scope->container
					 ? "--name and --container"
					 : "-p and -t");
	return NULL;
}

static struct sonde_error *choose_cpus(const struct scope *scope, const struct machine *machine,
				       struct cpu_set *cpus)
{
	CLEANUP(buffer_free) struct buffer online = { 0 };

	TRY(cpu_set_online(machine, cpus));
	cpu_set_for_each (cpu, &scope->cpus) {
		if (cpu_set_has(cpus, cpu))
			continue;
		cpu_set_format(cpus, &online);
		return error_new(SONDE_ERROR_USAGE, "CPU %d is not online; these are: %s", cpu,
				 buffer_string(&online));
	}
	if (cpu_set_count(&scope->cpus))
		*cpus = scope->cpus;
	return NULL;
}

/* Adds @place on each of the chosen CPUs, or once if there are none. */
static struct sonde_error *add_place(struct places *places, struct place place)
{
	place.cpu = cpu_set_next(&places->cpus, -1);
	do {
		TRY(vec_push(&places->list, place));
		place.cpu = cpu_set_next(&places->cpus, place.cpu);
	} while (place.cpu >= 0);
	return NULL;
}

/* A thread that is named twice, say by -p and by -t, must not be counted twice. */
static struct sonde_error *add_thread(struct places *places, struct index_map *seen, pid_t pid,
				      pid_t tid)
{
	if (index_map_find(seen, tid))
		return NULL;
	TRY(index_map_set(seen, tid, 0));
	return add_place(places, (struct place){ .pid = pid, .tid = tid, .cgroup_fd = -1 });
}

static struct sonde_error *find_process(const char *kind, pid_t tid, pid_t *pid)
{
	CLEANUP(buffer_free) struct buffer status = { 0 };
	const char *group = process_status_field(tid, "Tgid", &status);

	if (!group)
		return error_new(SONDE_ERROR_NOT_FOUND, "there is no %s %d", kind, tid);
	*pid = atoi(group);
	return NULL;
}

static struct sonde_error *add_process(struct places *places, struct index_map *seen, pid_t pid)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec names = { 0 };
	struct machine machine = machine_local(NULL);
	uint64_t tid;

	TRY(find_process("process", pid, &pid));
	TRY(machine_list(&machine, &arena, &names, "/proc/%d/task", pid));
	vec_for_each (name, &names)
		if (parse_u64(*name, &tid))
			TRY(add_thread(places, seen, pid, tid));
	return NULL;
}

static struct sonde_error *add_threads(struct places *places, const struct scope *scope)
{
	CLEANUP(index_map_free) struct index_map seen = { 0 };

	vec_for_each (pid, &scope->pids) {
		struct sonde_error *error = add_process(places, &seen, *pid);

		TRY(scope->pids_were_found ? machine_allow_absent(error) : error);
	}
	vec_for_each (tid, &scope->tids) {
		pid_t pid = 0;

		TRY(find_process("thread", *tid, &pid));
		TRY(add_thread(places, &seen, pid, *tid));
	}
	return places->list.count
		       ? NULL
		       : error_new(SONDE_ERROR_NOT_FOUND, "the processes have all ended");
}

static struct sonde_error *add_cgroups(struct places *places, const struct scope *scope,
				       const struct machine *machine)
{
	CLEANUP(buffer_free) struct buffer root = { 0 };

	TRY(cgroup_find_root(machine, &root));
	vec_for_each (name, &scope->cgroups) {
		struct place place = { .pid = -1, .tid = -1, .cgroup = *name };

		TRY(vec_push(&places->cgroup_fds, -1));
		TRY(cgroup_open(buffer_string(&root), *name, vec_last(&places->cgroup_fds)));
		place.cgroup_fd = *vec_last(&places->cgroup_fds);
		TRY(add_place(places, place));
	}
	return NULL;
}

struct sonde_error *scope_expand(const struct scope *scope, const struct machine *machine,
				 pid_t workload_pid, enum thread_places spread,
				 struct places *places)
{
	bool system_wide = scope_is_system_wide(scope);

	TRY(scope_check(scope));
	if (system_wide || spread == THREAD_ON_EACH_CPU)
		TRY(choose_cpus(scope, machine, &places->cpus));
	if (scope->cgroups.count)
		return add_cgroups(places, scope, machine);
	if (scope_is_attached(scope))
		return add_threads(places, scope);

	pid_t pid = system_wide ? -1 : workload_pid;
	return add_place(places, (struct place){ .pid = pid, .tid = pid, .cgroup_fd = -1 });
}

static bool has_thread(const struct places *places, pid_t tid)
{
	vec_for_each (place, &places->list)
		if (place->tid == tid)
			return true;
	return false;
}

bool places_lack_threads(const struct places *places, const struct scope *scope,
			 const struct machine *machine)
{
	CLEANUP(places_free) struct places now = { 0 };

	if (!scope->pids.count ||
	    error_discard(scope_expand(scope, machine, 0, THREAD_ON_ANY_CPU, &now)))
		return false;
	vec_for_each (place, &now.list)
		if (!has_thread(places, place->tid))
			return true;
	return false;
}
