#include "exporter/hierarchy.h"

#include <dirent.h>
#include <errno.h>

#include "base/file.h"
#include "os/cgroup.h"

/* Enough for every ID that the kernel can give out. */
#define MEMBERS_LIMIT_BYTES (64 << 20)
/* The kernel allows less. */
#define ENVIRONMENT_LIMIT_BYTES (8 << 20)

void hierarchies_free(struct hierarchies *hierarchies)
{
	while (hierarchies->count)
		free(hierarchies->roots[--hierarchies->count]);
}

static struct sonde_error *add_root(struct hierarchies *hierarchies, const struct buffer *root)
{
	for (size_t i = 0; i < hierarchies->count; i++)
		if (strcmp(hierarchies->roots[i], buffer_string(root)) == 0)
			return NULL;

	char *copy = strdup(buffer_string(root));
	if (!copy)
		return error_no_memory();
	hierarchies->roots[hierarchies->count++] = copy;
	return NULL;
}

struct sonde_error *hierarchies_find(const struct machine *machine, struct hierarchies *hierarchies)
{
	/* Under version 1, Slurm and systemd make no cgroups for the perf_event controller. */
	static const struct {
		const char *type, *option;
	} others[HIERARCHY_LIMIT - 1] = {
		{ "cgroup2" },
		{ "cgroup", "freezer" },
		{ "cgroup", "cpuacct" },
		{ "cgroup", "name=systemd" },
	};
	CLEANUP(buffer_free) struct buffer root = { 0 };
	CLEANUP(sonde_error_freep) struct sonde_error *absence = cgroup_find_root(machine, &root);

	hierarchies->has_perf = !absence;
	if (hierarchies->has_perf)
		TRY(add_root(hierarchies, &root));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (!error_discard(
			    machine_find_mount(machine, others[i].type, others[i].option, &root)))
			TRY(add_root(hierarchies, &root));
	return hierarchies->count ? NULL : TAKE(absence);
}

struct sonde_error *allow_gone(struct sonde_error *error)
{
	int errnum = error ? sonde_error_errno(error) : 0;

	if (errnum != ENODEV && errnum != ESRCH)
		return machine_allow_absent(error);
	sonde_error_free(error);
	return NULL;
}

static struct sonde_error *list_children(const char *folder, struct arena *arena,
					 string_vec *children)
{
	CLEANUP(closedirp) DIR *stream = opendir(folder);

	if (!stream)
		return allow_gone(error_os(errno, "cannot list %s", folder));
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;

		const char *child = arena_printf(arena, "%s/%s", folder, entry->d_name);
		TRY(child ? vec_push(children, child) : error_no_memory());
	}
	return NULL;
}

struct sonde_error *cgroup_visit_children(const char *folder, cgroup_visitor *visit, void *context)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec children = { 0 };

	/* The folder is closed first, so that depth costs no descriptors. */
	TRY(list_children(folder, &arena, &children));
	vec_for_each (child, &children)
		TRY(visit(context, *child));
	return NULL;
}

struct census {
	const char *file;
	int_vec *ids;
};

static struct sonde_error *add_members(void *context, const char *folder)
{
	const struct census *census = context;
	CLEANUP(buffer_free) struct buffer path = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	buffer_printf(&path, "%s/%s", folder, census->file);
	TRY(buffer_check(&path));

	struct sonde_error *error = file_read(buffer_string(&path), MEMBERS_LIMIT_BYTES, &text);

	/* A threaded cgroup's processes are listed by the root of its subtree. */
	if (error && sonde_error_errno(error) == EOPNOTSUPP)
		sonde_error_free(error);
	else
		TRY(allow_gone(error));

	const char *next = buffer_string(&text);
	for (char *end;; next = end) {
		long id = strtol(next, &end, 10);

		if (end == next)
			return cgroup_visit_children(folder, add_members, context);
		/* A task of another PID namespace is shown as 0. */
		if (id > 0)
			TRY(vec_push(census->ids, (int)id));
	}
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

struct sonde_error *cgroup_list_members(const char *folder, enum cgroup_members kind, int_vec *ids)
{
	size_t kept = 0;

	if (kind == CGROUP_PROCESSES) {
		TRY(add_members(&(struct census){ "cgroup.procs", ids }, folder));
	} else {
		/* Each version has one of these. */
		TRY(add_members(&(struct census){ "tasks", ids }, folder));
		TRY(add_members(&(struct census){ "cgroup.threads", ids }, folder));
	}
	vec_sort(ids, compare_ids);
	vec_for_each (id, ids)
		if (!kept || ids->items[kept - 1] != *id)
			ids->items[kept++] = *id;
	ids->count = kept;
	return NULL;
}

bool cgroup_has_member(const int_vec *ids, int id)
{
	return ids->count && bsearch(&id, ids->items, ids->count, sizeof(id), compare_ids);
}

struct sonde_error *cgroup_read_environment(int pid, struct buffer *environment)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	return file_read(path, ENVIRONMENT_LIMIT_BYTES, environment);
}
