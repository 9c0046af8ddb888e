#include "event/dynamic.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "event/machine_local.h"
#include "event/tracepoint.h"
#include "os/process.h"

#define NAME_FORMAT DYNAMIC_SYSTEM_PREFIX "%d/p%u"

/*
 * The most calls that a return probe can follow at once. With the kernel's default of ten, most
 * calls of a function that sleeps would be missed.
 */
#define RETURN_PROBE "r4096"

enum {
	MAX_LIST_BYTES = 16 << 20,
	COMMAND_BYTES = 64,
};

/*
 * It reads the names of probes until its input ends. The kernel refuses to remove one until it has
 * released the dead process's events. Being a shell, it is not hit by `killall sonde`.
 */
static const char watcher_script[] =
	"cd /; exec 3<&0; (trap '' HUP INT TERM;"
	" while read -r name <&3; do [ $name = done ] && exit; names=\"$names $name\"; done;"
	" for name in $names; do tries=0;"
	"  until echo \"-:$name\" || [ $((tries += 1)) = 3000 ]; do sleep 0.02 || sleep 1; done;"
	" done) &";

static bool run_watcher(int input_fd, int output_fd)
{
	char *const words[] = { "sh", "-c", (char *)watcher_script, NULL };
	char *const environment[] = { "PATH=/usr/bin:/bin:/system/bin", NULL };
	const char *shell = access("/bin/sh", X_OK) == 0 ? "/bin/sh" : "/system/bin/sh";
	posix_spawn_file_actions_t files;
	posix_spawnattr_t session;
	pid_t pid;

	posix_spawn_file_actions_init(&files);
	posix_spawnattr_init(&session);

	bool failed =
		posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO) ||
		posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO) ||
		posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
		posix_spawnattr_setflags(&session, POSIX_SPAWN_SETSID) ||
		posix_spawn(&pid, shell, &files, &session, words, environment);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&session);
	if (!failed)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return !failed;
}

/* Returns the line to it, or -1 on a machine that has no shell. */
static int start_watcher(int control_fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (!run_watcher(ends[1], control_fd))
		closep(&ends[0]);
	close(ends[1]);
	return ends[0];
}

static void tell_watcher(const struct dynamic_probes *probes, const char *line)
{
	if (probes->watcher_fd >= 0)
		send(probes->watcher_fd, line, strlen(line), MSG_NOSIGNAL);
}

/* The kernel refuses for one that is in use, as by a sonde in another PID namespace. */
static bool remove_probe(int control_fd, pid_t pid, uint32_t number)
{
	char command[COMMAND_BYTES];
	int length = snprintf(command, sizeof(command), "-:" NAME_FORMAT "\n", pid, number);

	return write(control_fd, command, length) == length || errno == ENOENT;
}

static void remove_orphans(int control_fd, const char *path)
{
	CLEANUP(buffer_free) struct buffer list = { 0 };
	unsigned int number;
	int pid;

	error_discard(file_read(path, MAX_LIST_BYTES, &list));
	for (const char *at = buffer_string(&list); (at = strstr(at, ":" DYNAMIC_SYSTEM_PREFIX));
	     at++)
		if (sscanf(at, ":" DYNAMIC_SYSTEM_PREFIX "%9d/p%9u", &pid, &number) == 2 &&
		    process_is_gone(pid))
			remove_probe(control_fd, pid, number);
}

static struct sonde_error *open_probes(struct dynamic_probes *probes, const char *kind)
{
	struct machine machine = machine_local(NULL);
	char path[PATH_MAX];

	if (probes->is_open)
		return NULL;
	TRY(tracepoint_find_root(&machine, &probes->root));
	snprintf(path, sizeof(path), "%s/%s_events", buffer_string(&probes->root), kind);
	/* To truncate the file would be to remove everyone's probes. */
	probes->control_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (probes->control_fd < 0 && errno == ENOENT)
		return error_new(SONDE_ERROR_UNSUPPORTED, "this kernel has no %ss", kind);
	if (probes->control_fd < 0)
		return error_advise(error_os(errno, "cannot define %ss in %s", kind, path),
				    "run as root, on a kernel that is not locked down");
	remove_orphans(probes->control_fd, path);
	probes->watcher_fd = start_watcher(probes->control_fd);
	probes->first = hash_u64(clock_monotonic_ns()) % 100000000;
	probes->is_open = true;
	return NULL;
}

struct sonde_error *kprobes_open(struct dynamic_probes *probes)
{
	return open_probes(probes, "kprobe");
}

struct sonde_error *uprobes_open(struct dynamic_probes *probes)
{
	return open_probes(probes, "uprobe");
}

void dynamic_probes_close(struct dynamic_probes *probes)
{
	/* One that a forked child still keeps in use is left to the watcher. */
	while (probes->count &&
	       remove_probe(probes->control_fd, getpid(), probes->first + probes->count - 1))
		probes->count--;
	if (probes->is_open) {
		if (!probes->count)
			tell_watcher(probes, "done\n");
		closep(&probes->watcher_fd);
		closep(&probes->control_fd);
	}
	buffer_free(&probes->root);
	*probes = (struct dynamic_probes){ 0 };
}

static struct sonde_error *define(struct dynamic_probes *probes, const char *type, const char *file,
				  const char *sites, uint64_t *id)
{
	CLEANUP(buffer_free) struct buffer command = { 0 };
	struct machine machine = machine_local(NULL);
	uint32_t number = probes->first + probes->count++;
	char name[COMMAND_BYTES];

	snprintf(name, sizeof(name), NAME_FORMAT "\n", getpid(), number);
	tell_watcher(probes, name);
	while (*sites) {
		int length = strcspn(sites, "\n");

		buffer_clear(&command);
		buffer_printf(&command, "%s:" NAME_FORMAT " %s%.*s\n", type, getpid(), number, file,
			      length, sites);
		TRY(buffer_check(&command));
		if (write(probes->control_fd, command.bytes.items, command.bytes.count) < 0)
			return error_from_errno(errno);
		sites += length + (sites[length] == '\n');
	}
	snprintf(name, sizeof(name), DYNAMIC_SYSTEM_PREFIX "%d:p%u", getpid(), number);
	return tracepoint_read_id(&machine, buffer_string(&probes->root), name, id);
}

struct sonde_error *kprobes_define(struct dynamic_probes *probes, bool at_return, const char *sites,
				   uint64_t *id)
{
	return define(probes, at_return ? RETURN_PROBE : "p", "", sites, id);
}

struct sonde_error *uprobes_define(struct dynamic_probes *probes, int fd, const char *sites,
				   uint64_t *id)
{
	char file[COMMAND_BYTES];

	snprintf(file, sizeof(file), "/proc/self/fd/%d:", fd);
	return define(probes, "p", file, sites, id);
}
