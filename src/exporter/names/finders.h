/* The part of names_find() for each manager. @status is NAMES_MISSING on entry. */
#pragma once

#include "base/intern.h"
#include "exporter/names/names.h"

struct names_search {
	const struct machine *machine;
	/* The cgroup's path, and its folder. */
	const char *path, *folder;
	struct identity *identity;
	enum names_status status;
	struct user_names *users;
};

typedef struct sonde_error *names_finder(struct names_search *search);

MUST_CHECK names_finder names_find_slurm, names_find_pod, names_find_docker, names_find_podman,
	names_find_guest;

/* Says whether it took @value. One that is too long is no name: cut short, it could be another's.
 */
static inline bool name_set(name_text name, struct slice value)
{
	if (!value.length || value.length >= sizeof(name_text))
		return false;
	memcpy(name, value.bytes, value.length);
	name[value.length] = '\0';
	return true;
}

/* Whether the folder at @path can be listed. If so, its manager is at work on this machine. */
static inline bool names_folder_exists(const struct machine *machine, const char *path)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(vec_free) string_vec names = { 0 };

	return !error_discard(machine->list(machine, path, &arena, &names));
}
