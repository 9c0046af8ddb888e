/* The names of pods and their containers, which the kubelet spells out in those of their logs. */
#include "exporter/hierarchy.h"
#include "exporter/names/finders.h"
#include "os/search/container_names.h"

#define POD_LOGS_FOLDER "/var/log/pods"

/* Says whether the entry is the one that is wanted, and if so takes its names. */
typedef bool entry_reader(const char *entry, struct identity *identity);

/* "NAMESPACE_POD_UID". None of those can hold an underscore. */
static bool read_pod_folder(const char *entry, struct identity *identity)
{
	const char *first = strchr(entry, '_'), *second = first ? strchr(first + 1, '_') : NULL;

	return second && equal_string(second + 1, identity->pod_uid) &&
	       name_set(identity->namespace, (struct slice){ entry, first - entry }) &&
	       name_set(identity->pod, (struct slice){ first + 1, second - first - 1 });
}

static bool read_container_link(const char *entry, struct identity *identity)
{
	struct pod_link link;

	return pod_link_match(entry, identity->id, &link) &&
	       name_set(identity->namespace, link.namespace) && name_set(identity->pod, link.pod) &&
	       name_set(identity->container, link.container);
}

static struct sonde_error *search_folder(struct names_search *search, const char *folder,
					 entry_reader *read_entry)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec entries = { 0 };
	struct sonde_error *error =
		search->machine->list(search->machine, folder, &arena, &entries);

	search->status = NAMES_MISSING;
	if (error)
		return machine_allow_absent(error);
	search->status = NAMES_COMING;
	vec_for_each (entry, &entries)
		if (read_entry(*entry, search->identity))
			search->status = NAMES_COMPLETE;
	return NULL;
}

/* Whoever has been given a unit's tree can make a cgroup there that looks like another's pod. */
static bool is_delegated(const char *path)
{
	return strstr(path, ".service/") || strstr(path, ".scope/");
}

struct sonde_error *names_find_pod(struct names_search *search)
{
	CLEANUP(vec_free) int_vec pids = { 0 };

	if (is_delegated(search->path)) {
		search->status = NAMES_COMPLETE;
		return NULL;
	}
	/* A link is made once its container runs. The one that only holds the pod gets none. */
	if (equal_string(search->identity->kind, "container")) {
		error_discard(search_folder(search, POD_LOGS_FOLDER, read_pod_folder));
		return search_folder(search, POD_LINKS_FOLDER, read_container_link);
	}
	TRY(search_folder(search, POD_LOGS_FOLDER, read_pod_folder));
	if (search->status != NAMES_COMING)
		return NULL;
	/* A pod's cgroup is made before its volumes are mounted, and its logs' folder after. */
	TRY(cgroup_list_members(search->folder, CGROUP_PROCESSES, &pids));
	if (!pids.count)
		search->status = NAMES_NOT_DUE;
	return NULL;
}
