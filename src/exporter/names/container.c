/* The names of Docker's and Podman's containers. */
#include "exporter/hierarchy.h"
#include "exporter/names/finders.h"
#include "exporter/names/process_text.h"
#include "os/process.h"
#include "os/search/container_names.h"

enum {
	PROCESS_LIMIT = 64,
	/* While a container starts, its runtime stands between it and conmon. */
	ANCESTOR_LIMIT = 4,
};

static bool take_name(struct names_search *search, struct slice name)
{
	if (name_set(search->identity->container, name))
		search->status = NAMES_COMPLETE;
	return search->status == NAMES_COMPLETE;
}

struct sonde_error *names_find_docker(struct names_search *search)
{
	CLEANUP(buffer_free) struct buffer folder = { 0 };
	CLEANUP(buffer_free) struct buffer config = { 0 };

	TRY(docker_find_containers(search->machine, &folder));
	TRY_WRAP(machine_allow_absent(docker_read_config(search->machine, buffer_string(&folder),
							 search->identity->id, &config)),
		 "%s has no name", search->path);
	if (!take_name(search, docker_name(buffer_string(&config))) &&
	    names_folder_exists(search->machine, buffer_string(&folder)))
		search->status = NAMES_COMING;
	return NULL;
}

/* Only processes outside the container are believed. Anyone may read their command lines. */
static bool ask_conmon_above(struct names_search *search, const int_vec *members, pid_t pid)
{
	struct process_stat stat;

	for (int i = 0; i < ANCESTOR_LIMIT && process_stat_read(pid, &stat); i++) {
		CLEANUP(buffer_free) struct buffer command = { 0 };

		pid = stat.parent;
		if (cgroup_has_member(members, pid))
			return false;
		if (process_read_file(pid, "cmdline", &command) &&
		    take_name(search, conmon_container_name(&command, search->identity->id)))
			return true;
	}
	return false;
}

/* conmon knows the name where the lists are another user's, or are kept elsewhere. */
struct sonde_error *names_find_podman(struct names_search *search)
{
	CLEANUP(buffer_free) struct buffer lists = { 0 };
	CLEANUP(vec_free) int_vec pids = { 0 };

	error_discard(podman_read_lists(search->machine, NULL, &lists));
	if (take_name(search, podman_name(buffer_string(&lists), search->identity->id)))
		return NULL;
	TRY(cgroup_list_members(search->folder, CGROUP_PROCESSES, &pids));
	for (size_t i = 0; i < MIN(pids.count, (size_t)PROCESS_LIMIT); i++)
		if (ask_conmon_above(search, &pids, pids.items[i]))
			return NULL;
	if (!pids.count || lists.bytes.count)
		search->status = NAMES_COMING;
	return NULL;
}
