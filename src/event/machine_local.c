/* The machine that this process runs on. The context is the folder that stands for "/". */
#include <dirent.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "event/machine_local.h"
#include "event/syscall.h"

static char *rooted(const struct machine *machine, const char *path)
{
	char *full;

	return asprintf(&full, "%s%s", (const char *)machine->context, path) < 0 ? NULL : full;
}

static struct sonde_error *local_read(const struct machine *machine, const char *path,
				      size_t limit_bytes, struct buffer *content)
{
	CLEANUP(freep) char *full = rooted(machine, path);

	return full ? file_read(full, limit_bytes, content) : error_no_memory();
}

static struct sonde_error *local_list(const struct machine *machine, const char *path,
				      struct arena *arena, string_vec *names)
{
	CLEANUP(freep) char *full = rooted(machine, path);

	if (!full)
		return error_no_memory();

	CLEANUP(closedirp) DIR *folder = opendir(full);
	if (!folder)
		return error_os(errno, "cannot list %s", full);
	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(folder);
		if (!entry)
			return errno ? error_os(errno, "cannot list %s", full) : NULL;
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;

		const char *name = arena_strdup(arena, entry->d_name);
		TRY(name ? vec_push(names, name) : error_no_memory());
	}
}

static struct sonde_error *local_probe(const struct machine *machine UNUSED,
				       const struct perf_event_attr *attr, int cpu, int *errnum)
{
	struct place place = { .tid = cpu < 0 ? 0 : -1, .cpu = cpu };
	struct perf_event_attr idle = *attr;

	idle.disabled = 1;

	CLEANUP(closep) int fd = event_syscall(idle, &place, -1);
	*errnum = fd < 0 ? -fd : 0;
	return NULL;
}

static struct sonde_error *local_identify(const struct machine *machine,
					  struct machine_identity *identity)
{
	CLEANUP(freep) char *setprop = rooted(machine, "/system/bin/setprop");
	struct utsname names;

	if (!setprop)
		return error_no_memory();
	if (uname(&names) < 0)
		return error_os(errno, "cannot identify the kernel");
	snprintf(identity->architecture, sizeof(identity->architecture), "%s", names.machine);
	snprintf(identity->kernel_release, sizeof(identity->kernel_release), "%s", names.release);
	identity->is_android = access(setprop, F_OK) == 0;
	return NULL;
}

struct machine machine_local(const char *root)
{
	return (struct machine){
		.read = local_read,
		.list = local_list,
		.probe = local_probe,
		.identify = local_identify,
		.context = root ? root : "",
		.is_local = true,
	};
}
