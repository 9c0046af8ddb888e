#include "os/cgroup.h"

#include <errno.h>
#include <fcntl.h>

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
