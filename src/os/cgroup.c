#include "os/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/text.h"

struct sonde_error *cgroup_find_root(const struct machine *machine, struct buffer *root)
{
	/*
	 * A controller is in one hierarchy at a time: where version 1 has it, version 2 does not.
	 */
	if (!error_discard(machine_find_mount(machine, "cgroup", "perf_event", root)))
		return NULL;

	struct sonde_error *error = machine_find_mount(machine, "cgroup2", NULL, root);
	return error ? error_advise(error, "sudo mount -t cgroup2 none /sys/fs/cgroup") : NULL;
}

void cgroup_path(const char *root, const char *name, struct buffer *path)
{
	if (text_starts_with(name, root) && strchr("/", name[strlen(root)]))
		name += strlen(root);
	buffer_printf(path, "%s/%s", root, name + strspn(name, "/"));
}

struct slice cgroup_of_process(const char *lines)
{
	struct slice found = slice_of("");

	/* Each is "NUMBER:CONTROLLERS:PATH". */
	for (const char *end; *lines; lines = end + (*end != '\0')) {
		end = strchrnul(lines, '\n');

		const char *path = memchr(lines, '/', end - lines);

		if (path && memmem(lines, path - lines, "perf_event", strlen("perf_event")))
			return (struct slice){ path, end - path };
		if (path && text_starts_with(lines, "0::"))
			found = (struct slice){ path, end - path };
	}
	return found;
}

struct sonde_error *cgroup_open(const char *root, const char *name, int *fd)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	cgroup_path(root, name, &path);
	TRY(buffer_check(&path));
	*fd = open(buffer_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_os(errno, "cannot open the cgroup %s at %s", name,
				buffer_string(&path));
	return NULL;
}

/* A cgroup's ID is its file handle. */
static bool read_id_at(int folder_fd, const char *name, uint64_t *id)
{
	union {
		struct file_handle header;
		char room[sizeof(struct file_handle) + sizeof(uint64_t)];
	} handle = { .header.handle_bytes = sizeof(uint64_t) };

	if (name_to_handle_at(folder_fd, name, &handle.header, &(int){ 0 }, AT_EMPTY_PATH) < 0)
		return false;
	memcpy(id, handle.header.f_handle, sizeof(*id));
	return true;
}

bool cgroup_read_id(const char *folder, uint64_t *id)
{
	return read_id_at(AT_FDCWD, folder, id);
}

/* Others may remove cgroups meanwhile, or hide them. */
static struct sonde_error *walk_below(int parent_fd, const char *name, struct buffer *path,
				      cgroup_taker *take, void *context)
{
	int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	size_t length = path->bytes.count;
	uint64_t id;

	if (!folder) {
		closep(&fd);
		return NULL;
	}
	if (length >= PATH_MAX || !read_id_at(fd, "", &id))
		return NULL;
	TRY(take(context, id, length ? buffer_string(path) : "/"));
	for (const struct dirent *entry; (entry = readdir(folder)); path->bytes.count = length) {
		if (entry->d_type != DT_DIR || equal_string(entry->d_name, ".") ||
		    equal_string(entry->d_name, ".."))
			continue;
		buffer_printf(path, "/%s", entry->d_name);
		TRY(buffer_check(path));
		TRY(walk_below(fd, entry->d_name, path, take, context));
	}
	return NULL;
}

struct sonde_error *cgroup_walk(const char *root, cgroup_taker *take, void *context)
{
	CLEANUP(buffer_free) struct buffer path = { 0 };

	return walk_below(AT_FDCWD, root, &path, take, context);
}
