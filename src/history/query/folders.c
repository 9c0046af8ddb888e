#include "history/query/folders.h"

#include <errno.h>
#include <fnmatch.h>

#include "history/layout.h"

/* Nodes' folders may be PARENT/NODE, or PARENT/NODE/profiles. */
enum {
	DEEPEST_LEVEL = 2
};

struct search {
	struct folders found;
	/* Folders that could not be looked into, any of which may be a node's. */
	string_vec closed;
};

static void search_free(struct search *search)
{
	folders_free(&search->found);
	vec_free(&search->closed);
}

static bool may_hold_profiles(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && entry->d_type != DT_REG &&
	       !equal_string(entry->d_name, "lost+found");
}

/* @path lasts as long as the search. */
static struct sonde_error *search_below(struct search *search, const char *path, unsigned int level)
{
	if (layout_is_folder(path)) {
		TRY(vec_push(&search->found.paths, path));
		/* Any deeper are its own hours. */
		level = MAX(level, DEEPEST_LEVEL - 1U);
	} else if (access(path, R_OK | X_OK) < 0 && errno == EACCES) {
		return vec_push(&search->closed, path);
	}

	CLEANUP(closedirp) DIR *folder = level < DEEPEST_LEVEL ? opendir(path) : NULL;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (!may_hold_profiles(entry))
			continue;

		const char *below =
			arena_printf(&search->found.arena, "%s/%s", path, entry->d_name);

		TRY(below ? search_below(search, below, level + 1) : error_no_memory());
	}
	return NULL;
}

bool folders_recognise(const char *path)
{
	CLEANUP(search_free) struct search search = { 0 };

	return !error_discard(search_below(&search, path, 0)) && search.found.paths.count;
}

struct sonde_error *folders_refuse_part(const char *path)
{
	CLEANUP(freep) char *whole = realpath(path, NULL);

	if (whole && !fnmatch("*/[0-2][0-9]", whole, 0))
		*strrchr(whole, '/') = '\0';
	if (!whole || fnmatch("*/[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]", whole, 0))
		return NULL;

	char *day = strrchr(whole, '/');

	*day++ = '\0';
	if (!layout_is_folder(whole))
		return NULL;
	return error_new(SONDE_ERROR_USAGE,
			 "%s is only a part of a folder of profiles\n"
			 "give the whole folder and a time, as in -i %s --time %s",
			 path, whole, day);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct sonde_error *folders_add(struct folders *folders, const char *path, struct notes *notes)
{
	CLEANUP(search_free) struct search search = { 0 };

	TRY(search_below(&search, path, 0));
	if (search.found.paths.count <= 1)
		TRY(layout_check(search.found.paths.count ? search.found.paths.items[0] : path));
	vec_sort(&search.found.paths, compare_paths);
	vec_for_each (closed, &search.closed)
		folders->is_incomplete |=
			notes_demote(notes, error_os(EACCES, "leaving out %s", *closed));
	vec_for_each (found, &search.found.paths) {
		if (notes_demote(notes, layout_check(*found))) {
			folders->is_incomplete = true;
			continue;
		}

		const char *kept = arena_strdup(&folders->arena, *found);

		TRY(kept ? vec_push(&folders->paths, kept) : error_no_memory());
	}
	return NULL;
}

struct sonde_error *folders_find_extent(const struct folders *folders, struct wall_range *extent)
{
	CLEANUP(vec_free) layout_file_vec files = { 0 };
	struct layout_query query = { .end_s = UINT64_MAX, .enough = 1 };
	CLEANUP(sonde_error_freep) struct sonde_error *error = NULL;

	for (size_t i = 0; i < 2 * folders->paths.count; i++) {
		query.from_the_end = i % 2;
		error = error_first(error,
				    layout_list(folders->paths.items[i / 2], &query, &files));
	}
	/* If another folder has files, the inventory warns of this one. */
	if (!files.count)
		TRY(TAKE(error));
	*extent = (struct wall_range){ files.count ? UINT64_MAX : 0, 0 };
	vec_for_each (file, &files) {
		uint64_t end_s = layout_minute_s(file->start_s) + LAYOUT_FILE_SECONDS;

		extent->start_ns = MIN(extent->start_ns, file->start_s * NS_PER_SECOND);
		extent->end_ns = MAX(extent->end_ns, end_s * NS_PER_SECOND);
	}
	return NULL;
}

void folders_free(struct folders *folders)
{
	vec_free(&folders->paths);
	arena_free(&folders->arena);
}
