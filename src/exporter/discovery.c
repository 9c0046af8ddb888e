#include "exporter/discovery.h"

#include <errno.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"

#define RESCAN_NS NS_PER_SECOND

enum {
	WATCHED = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ONLYDIR,
	NEWS_BYTES = 16 << 10,
	/* So that a storm of changes does not keep scrapes waiting. */
	READS_PER_UPDATE = 16,
};

struct folder {
	struct folder *parent;
	LIST_HEAD(, folder) children;
	LIST_ENTRY(folder) siblings;
	size_t hierarchy;
	ino_t inode;
	/* -1 if it is not watched. */
	int watch;
	char path[];
};

DEFINE_MAP(path_map, const char *, struct folder *, hash_string, equal_string)
DEFINE_MAP(watch_map, uint64_t, struct folder *, hash_u64, equal_u64)

struct discovery {
	const struct hierarchies *hierarchies;
	struct discovery_listener listener;
	struct troubles *troubles;
	int inotify_fd;
	struct folder *roots[HIERARCHY_LIMIT];
	struct path_map by_path;
	struct watch_map by_watch;
	/* Something may have been missed, or may be in future. */
	bool needs_rescan;
	uint64_t next_rescan_ns;
};

static struct folder *find_folder(const struct discovery *discovery, const char *path)
{
	struct folder **found = path_map_find(&discovery->by_path, path);

	return found ? *found : NULL;
}

static const char *path_below_root(const struct discovery *discovery, const struct folder *folder)
{
	if (!folder->parent)
		return "/";
	return folder->path + strlen(discovery->hierarchies->roots[folder->hierarchy]);
}

static void announce(const struct discovery *discovery, const struct folder *folder, bool exists)
{
	discovery->listener.changed(discovery->listener.context, folder->hierarchy,
				    path_below_root(discovery, folder), exists);
}

static void note_failure(struct discovery *discovery, struct sonde_error *error)
{
	discovery->needs_rescan |=
		trouble_report(discovery->troubles, TROUBLE_DISCOVERY, allow_gone(error));
}

static void drop_folder(struct discovery *discovery, struct folder *folder)
{
	while (!LIST_EMPTY(&folder->children))
		drop_folder(discovery, LIST_FIRST(&folder->children));
	announce(discovery, folder, false);
	/* Unlike a file's, a removed cgroup's watch stays, and pins its memory. */
	if (folder->watch >= 0) {
		inotify_rm_watch(discovery->inotify_fd, folder->watch);
		watch_map_remove(&discovery->by_watch, folder->watch);
	}
	path_map_remove(&discovery->by_path, folder->path);
	LIST_REMOVE(folder, siblings);
	free(folder);
}

static struct sonde_error *watch_folder(struct discovery *discovery, struct folder *folder)
{
	int watch = inotify_add_watch(discovery->inotify_fd, folder->path, WATCHED);
	struct watch_map_entry *entry;

	if (watch < 0 && errno == ENOSPC)
		return error_new(
			SONDE_ERROR_LIMIT,
			"cannot watch %s, so new cgroups are looked for only once a second\n"
			"raise the sysctl fs.inotify.max_user_watches",
			folder->path);
	if (watch < 0)
		return error_os(errno, "cannot watch %s", folder->path);
	TRY(watch_map_insert(&discovery->by_watch, watch, &entry, NULL));
	/* A renamed cgroup takes its watch along. */
	if (entry->value)
		entry->value->watch = -1;
	entry->value = folder;
	folder->watch = watch;
	return NULL;
}

static struct sonde_error *add_folder(struct discovery *discovery, struct folder *parent,
				      size_t hierarchy, const char *path, struct folder **folder)
{
	size_t path_bytes = strlen(path) + 1;
	CLEANUP(freep) struct folder *made = malloc(sizeof(*made) + path_bytes);
	struct stat status;

	if (!made)
		return error_no_memory();
	if (stat(path, &status) < 0)
		return error_os(errno, "cannot look at %s", path);
	*made = (struct folder){
		.parent = parent, .hierarchy = hierarchy, .inode = status.st_ino, .watch = -1
	};
	memcpy(made->path, path, path_bytes);
	TRY(path_map_set(&discovery->by_path, made->path, made));
	if (parent)
		LIST_INSERT_HEAD(&parent->children, made, siblings);
	announce(discovery, made, true);
	*folder = TAKE(made);
	return NULL;
}

struct scan {
	struct discovery *discovery;
	struct folder *parent;
};

static void scan_folder(struct discovery *discovery, struct folder *folder);

static struct sonde_error *add_if_new(void *context, const char *path)
{
	const struct scan *scan = context;
	struct folder *folder = NULL;

	if (find_folder(scan->discovery, path))
		return NULL;
	note_failure(scan->discovery, add_folder(scan->discovery, scan->parent,
						 scan->parent->hierarchy, path, &folder));
	if (folder)
		scan_folder(scan->discovery, folder);
	return NULL;
}

/* The watch comes before the listing, so that a new child is either reported or found. */
static void scan_folder(struct discovery *discovery, struct folder *folder)
{
	struct stat status;

	if (folder->watch < 0)
		note_failure(discovery, watch_folder(discovery, folder));
	for (struct folder *child = LIST_FIRST(&folder->children), *next; child; child = next) {
		next = LIST_NEXT(child, siblings);
		if (stat(child->path, &status) == 0 && status.st_ino == child->inode)
			scan_folder(discovery, child);
		else
			drop_folder(discovery, child);
	}
	note_failure(discovery, cgroup_visit_children(folder->path, add_if_new,
						      &(struct scan){ discovery, folder }));
}

static void scan_all(struct discovery *discovery)
{
	discovery->needs_rescan = false;
	for (size_t i = 0; i < discovery->hierarchies->count; i++)
		scan_folder(discovery, discovery->roots[i]);
	discovery->next_rescan_ns = clock_monotonic_ns() + RESCAN_NS;
}

static struct sonde_error *take_child_news(struct discovery *discovery, struct folder *parent,
					   const struct inotify_event *event)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/%s", parent->path, event->name);
	TRY(buffer_check(&path));
	if (event->mask & (IN_CREATE | IN_MOVED_TO))
		return add_if_new(&(struct scan){ discovery, parent }, buffer_string(&path));

	struct folder *child = find_folder(discovery, buffer_string(&path));
	if (child)
		drop_folder(discovery, child);
	return NULL;
}

static bool lists_members(const char *file)
{
	return equal_string(file, "cgroup.procs") || equal_string(file, "cgroup.threads") ||
	       equal_string(file, "tasks");
}

static void take_news(struct discovery *discovery, const struct inotify_event *event)
{
	struct folder **found = watch_map_find(&discovery->by_watch, event->wd);

	discovery->needs_rescan |= !!(event->mask & IN_Q_OVERFLOW);
	if (!found || !event->len)
		return;
	if (event->mask & IN_ISDIR && !(event->mask & IN_MODIFY))
		note_failure(discovery, take_child_news(discovery, *found, event));
	else if (lists_members(event->name))
		for (const struct folder *folder = *found; folder; folder = folder->parent)
			discovery->listener.entered(discovery->listener.context,
						    path_below_root(discovery, folder));
}

void discovery_update(struct discovery *discovery)
{
	_Alignas(struct inotify_event) char news[NEWS_BYTES];

	for (int i = 0; i < READS_PER_UPDATE; i++) {
		ssize_t size = read(discovery->inotify_fd, news, sizeof(news));

		if (size <= 0)
			break;
		for (const char *next = news; next < news + size;) {
			const struct inotify_event *event = (const void *)next;

			take_news(discovery, event);
			next += sizeof(*event) + event->len;
		}
	}
	if (discovery->needs_rescan && clock_monotonic_ns() >= discovery->next_rescan_ns)
		scan_all(discovery);
}

void discovery_free(struct discovery *discovery)
{
	map_for_each (entry, &discovery->by_path)
		free(entry->value);
	path_map_free(&discovery->by_path);
	watch_map_free(&discovery->by_watch);
	closep(&discovery->inotify_fd);
	free(discovery);
}

struct sonde_error *discovery_start(const struct hierarchies *hierarchies,
				    struct discovery_listener listener, struct troubles *troubles,
				    struct discovery **discovery)
{
	CLEANUP(discovery_freep) struct discovery *made = malloc(sizeof(*made));

	if (!made)
		return error_no_memory();
	*made = (struct discovery){ hierarchies, listener, troubles,
				    .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK) };
	if (made->inotify_fd < 0)
		return error_advise(error_os(errno, "cannot watch for cgroups"),
				    "see the sysctl fs.inotify.max_user_instances");
	for (size_t i = 0; i < hierarchies->count; i++)
		TRY(add_folder(made, NULL, i, hierarchies->roots[i], &made->roots[i]));
	scan_all(made);
	*discovery = TAKE(made);
	return NULL;
}

int discovery_fd(const struct discovery *discovery)
{
	return discovery->inotify_fd;
}

const char *discovery_find(const struct discovery *discovery, const char *path, size_t *hierarchy)
{
	char full[PATH_MAX];

	for (*hierarchy = 0; *hierarchy < discovery->hierarchies->count; ++*hierarchy) {
		size_t length = snprintf(full, sizeof(full), "%s%s",
					 discovery->hierarchies->roots[*hierarchy],
					 equal_string(path, "/") ? "" : path);
		const struct folder *folder =
			length < sizeof(full) ? find_folder(discovery, full) : NULL;

		if (folder)
			return folder->path;
	}
	return NULL;
}
