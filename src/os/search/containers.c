#include "os/search/containers.h"

#include "base/intern.h"
#include "base/near_names.h"
#include "base/text.h"
#include "os/search/container_names.h"

#define HEX_DIGITS "0123456789abcdef"

enum {
	ID_LENGTH = 64,
	/* As managers show it. */
	SHORT_ID_LENGTH = 12,
};

/* The ways in which a cgroup can be the one that is wanted. The last is the best. */
enum fit {
	FIT_NONE,
	FIT_CGROUP_NAME,
	FIT_ID,
	FIT_NAME
};

struct membership {
	struct listed_process *process;
	/* A part of the path of one of its cgroups, as an index into the folders. */
	uint32_t folder;
};

struct search {
	struct process_list *list;
	const char *wanted;
	struct intern_table folders;
	VEC(struct membership) memberships;
	/* An enum fit for each folder. */
	u32_vec fits;

	/* The kubelet's links to logs, and Podman's lists. Only their owners may read these. */
	string_vec pod_logs;
	struct buffer podman_lists;
	struct buffer docker_folder;
	/* Null, or the first ID that starts with what is wanted, and a second. */
	const char *ids[2];
	struct near_names near;
};

static void search_free(struct search *search)
{
	intern_table_free(&search->folders);
	vec_free(&search->memberships);
	vec_free(&search->fits);
	vec_free(&search->pod_logs);
	buffer_free(&search->podman_lists);
	buffer_free(&search->docker_folder);
}

/* Each line is "NUMBER:CONTROLLERS:/PATH". A container may have cgroups of its own below it. */
static struct sonde_error *add_memberships(struct search *search, struct listed_process *process)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };

	if (error_discard(
		    machine_read(search->list->machine, &lines, "/proc/%d/cgroup", process->pid)))
		return NULL;
	for (const char *part = buffer_string(&lines); (part = strchr(part, '/'));) {
		struct membership membership = { process };

		part++;
		TRY(intern_bytes(&search->folders, part, strcspn(part, "/\n"), &membership.folder));
		TRY(vec_push(&search->memberships, membership));
	}
	return NULL;
}

static struct sonde_error *read_manager_lists(struct search *search)
{
	struct process_list *list = search->list;
	const char *home = list->machine->is_local ? getenv("HOME") : NULL;

	error_discard(
		machine_list(list->machine, &list->arena, &search->pod_logs, POD_LINKS_FOLDER));
	error_discard(podman_read_lists(list->machine, NULL, &search->podman_lists));
	if (home)
		error_discard(podman_read_lists(list->machine, home, &search->podman_lists));
	return docker_find_containers(list->machine, &search->docker_folder);
}

/* Sets *@fit if this name of a container is the one that is wanted. */
static struct sonde_error *try_name(struct search *search, struct slice found, enum fit *fit)
{
	if (!found.length)
		return NULL;

	const char *name = arena_strndup(&search->list->arena, found.bytes, found.length);

	if (!name)
		return error_no_memory();
	near_names_offer(&search->near, name);
	*fit = MAX(*fit, equal_string(name, search->wanted) ? FIT_NAME : FIT_NONE);
	return NULL;
}

static struct sonde_error *try_docker_name(struct search *search, const char *id, enum fit *fit)
{
	CLEANUP(buffer_free) struct buffer config = { 0 };

	error_discard(docker_read_config(search->list->machine,
					 buffer_string(&search->docker_folder), id, &config));
	return try_name(search, docker_name(buffer_string(&config)), fit);
}

static struct sonde_error *try_pod_names(struct search *search, const char *id, enum fit *fit)
{
	struct pod_link link;

	vec_for_each (log, &search->pod_logs) {
		if (!pod_link_match(*log, id, &link))
			continue;
		TRY(try_name(search, link.pod, fit));
		TRY(try_name(search, link.container, fit));
	}
	return NULL;
}

static struct sonde_error *try_id(struct search *search, const char *digits, enum fit *fit)
{
	const char *id = arena_strndup(&search->list->arena, digits, ID_LENGTH);

	if (!id)
		return error_no_memory();
	if (text_starts_with(id, search->wanted)) {
		*fit = FIT_ID;
		search->ids[search->ids[0] && !equal_string(search->ids[0], id)] = id;
	}
	TRY(try_docker_name(search, id, fit));
	TRY(try_name(search, podman_name(buffer_string(&search->podman_lists), id), fit));
	return try_pod_names(search, id, fit);
}

/* Managers wrap an ID in many ways: "docker-ID.scope", "cri-containerd-ID.scope", or not at all. */
static const char *find_id(const char *folder)
{
	for (size_t length; *folder; folder += MAX(length, (size_t)1)) {
		length = strspn(folder, HEX_DIGITS);
		if (length == ID_LENGTH)
			return folder;
	}
	return NULL;
}

/* systemd-nspawn's is "machine-NAME.scope", in which a dash is spelt \x2d. */
static struct sonde_error *try_machine_name(struct search *search, const char *escaped,
					    enum fit *fit)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *end = strrchr(escaped, '.');

	for (bool is_dash; escaped < end; escaped += is_dash ? strlen("\\x2d") : 1) {
		is_dash = text_starts_with(escaped, "\\x2d");
		buffer_append(&name, is_dash ? "-" : escaped, 1);
	}
	TRY(buffer_check(&name));
	return try_name(search, slice_of(buffer_string(&name)), fit);
}

static struct sonde_error *try_folder(struct search *search, const char *folder, enum fit *fit)
{
	static const char lxc[] = "lxc.payload.", nspawn[] = "machine-";
	const char *id = find_id(folder);

	*fit = equal_string(folder, search->wanted) ? FIT_CGROUP_NAME : FIT_NONE;
	/* conmon watches a container from outside, in a cgroup that has its ID. */
	if (id && !strstr(folder, "conmon"))
		return try_id(search, id, fit);
	if (text_starts_with(folder, lxc))
		return try_name(search, slice_of(folder + strlen(lxc)), fit);
	if (text_starts_with(folder, nspawn) && text_ends_with(folder, ".scope"))
		return try_machine_name(search, folder + strlen(nspawn), fit);
	return NULL;
}

static struct sonde_error *not_found(const struct search *search)
{
	CLEANUP(buffer_free) struct buffer advice = { 0 };

	near_names_append(&search->near, &advice);
	if (!search->near.count)
		buffer_append_string(
			&advice,
			"\nthe start of its ID always works; most names only root can read");
	return error_new(SONDE_ERROR_NOT_FOUND, "no running container is called '%s'%s",
			 search->wanted, buffer_string(&advice));
}

struct sonde_error *containers_choose(struct process_list *list, const char *wanted)
{
	CLEANUP(search_free)
	struct search search = { list, wanted, .near = near_names_start(wanted) };
	enum fit best = FIT_NONE, fit;

	if (!*wanted)
		return error_new(SONDE_ERROR_USAGE, "no container is given");
	TRY(process_list_expect(list, "cgroup"));
	vec_for_each (process, &list->items)
		TRY(add_memberships(&search, process));
	TRY(read_manager_lists(&search));
	vec_for_each (folder, &search.folders.strings) {
		TRY(try_folder(&search, *folder, &fit));
		TRY(vec_push(&search.fits, fit));
		best = MAX(best, fit);
	}
	if (best == FIT_NONE)
		return not_found(&search);
	if (best == FIT_ID && search.ids[1])
		return error_new(
			SONDE_ERROR_USAGE,
			"the IDs of several containers start with %s, such as %.*s and %.*s",
			wanted, SHORT_ID_LENGTH, search.ids[0], SHORT_ID_LENGTH, search.ids[1]);
	vec_for_each (membership, &search.memberships)
		membership->process->is_chosen |= search.fits.items[membership->folder] == best;
	return NULL;
}
