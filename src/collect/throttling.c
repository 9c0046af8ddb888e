#include "collect/throttling.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/build.h"
#include "perfdata/wall_clock.h"

struct hierarchy {
	struct buffer root;
	bool is_version_1;
};

static void hierarchy_free(struct hierarchy *hierarchy)
{
	buffer_free(&hierarchy->root);
}

static bool read_throttled_ns(const char *folder, uint64_t *throttled_ns)
{
	static const struct {
		const char *key;
		uint64_t unit_ns;
	} spellings[] = { { "\nthrottled_usec ", 1000 }, { "\nthrottled_time ", 1 } };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (error_discard(file_read_attribute(&text, "%s/cpu.stat", folder)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		const char *line = strstr(buffer_string(&text), spellings[i].key);

		if (line) {
			*throttled_ns = strtoull(line + strlen(spellings[i].key), NULL, 10) *
					spellings[i].unit_ns;
			return true;
		}
	}
	return false;
}

static struct sonde_error *add_with_ancestors(struct throttling *throttling, const char *root,
					      const char *name)
{
	name += text_starts_with(name, root) ? strlen(root) : 0;
	name += strspn(name, "/");
	for (size_t length = strlen(name);;) {
		struct throttled_cgroup cgroup = {
			arena_printf(&throttling->arena, "%s/%.*s", root, (int)length, name),
		};

		if (!cgroup.path)
			return error_no_memory();
		cgroup.name = cgroup.path + strlen(root);
		if (read_throttled_ns(cgroup.path, &cgroup.before_ns))
			TRY(vec_push(&throttling->cgroups, cgroup));
		if (!length)
			return NULL;

		const char *slash = memrchr(name, '/', length);
		length = slash ? slash - name : 0;
	}
}

/* @controllers is as /proc/PID/cgroup has it: "cpu,cpuacct", or empty for version 2. */
static bool belongs_to(const struct hierarchy *hierarchy, char *controllers)
{
	if (!hierarchy->is_version_1)
		return !*controllers;
	while (controllers)
		if (strcmp(strsep(&controllers, ","), "cpu") == 0)
			return true;
	return false;
}

static struct sonde_error *add_task(struct throttling *throttling,
				    const struct hierarchy *hierarchy, pid_t tid)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	if (error_discard(file_read_attribute(&text, "/proc/%d/cgroup", tid)))
		return NULL;
	for (char *rest = text.bytes.count ? text.bytes.items : NULL; rest;) {
		char *line = strsep(&rest, "\n");

		strsep(&line, ":");
		char *controllers = strsep(&line, ":");
		if (line && belongs_to(hierarchy, controllers))
			return add_with_ancestors(throttling, buffer_string(&hierarchy->root),
						  line);
	}
	return NULL;
}

struct sonde_error *throttling_begin(struct throttling *throttling, const struct machine *machine,
				     const struct scope *scope, pid_t workload_pid)
{
	CLEANUP(hierarchy_free) struct hierarchy hierarchy = { 0 };

	hierarchy.is_version_1 =
		!error_discard(machine_find_mount(machine, "cgroup", "cpu", &hierarchy.root));
	if (!hierarchy.is_version_1 &&
	    error_discard(machine_find_mount(machine, "cgroup2", NULL, &hierarchy.root)))
		return NULL;
	vec_for_each (name, &scope->cgroups)
		TRY(add_with_ancestors(throttling, buffer_string(&hierarchy.root), *name));
	vec_for_each (pid, &scope->pids)
		TRY(add_task(throttling, &hierarchy, *pid));
	vec_for_each (tid, &scope->tids)
		TRY(add_task(throttling, &hierarchy, *tid));
	if (scope_is_attached(scope) || scope_is_system_wide(scope))
		return NULL;
	return add_task(throttling, &hierarchy, workload_pid);
}

void throttling_report(const struct throttling *throttling, struct buffer *out)
{
	const struct throttled_cgroup *worst = NULL;
	uint64_t worst_ns = 0, now_ns;

	vec_for_each (cgroup, &throttling->cgroups) {
		if (read_throttled_ns(cgroup->path, &now_ns) && now_ns >= cgroup->before_ns &&
		    (!worst || now_ns - cgroup->before_ns > worst_ns)) {
			worst = cgroup;
			worst_ns = now_ns - cgroup->before_ns;
		}
	}
	if (!worst)
		return;
	build_number_fact(out, FACT_THROTTLED_TIME, worst_ns);
	build_fact(out, FACT_THROTTLED_CGROUP, worst->name);
}

void throttling_free(struct throttling *throttling)
{
	vec_free(&throttling->cgroups);
	arena_free(&throttling->arena);
}
