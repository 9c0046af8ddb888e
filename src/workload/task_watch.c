#include "workload/task_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_THREAD_COUNT = 20
};

struct sonde_error *task_watch_open(struct task_watch *watch, pid_t id, bool is_process)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", id, id);
	*watch = (struct task_watch){ .exit_fd = -1, .is_process = is_process };
	watch->stat_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (watch->stat_fd < 0)
		return errno == ENOENT ? NULL : error_os(errno, "cannot watch task %d", id);
	if (is_process)
		watch->exit_fd = syscall(SYS_pidfd_open, id, 0);
	return NULL;
}

bool task_watch_has_ended(const struct task_watch *watch)
{
	char line[1024];
	ssize_t length = pread(watch->stat_fd, line, sizeof(line) - 1, 0);

	if (length <= 0)
		return true;
	line[length] = '\0';

	/* The name, which may hold anything, ends at the last parenthesis. */
	const char *field = strrchr(line, ')');
	if (!field || !field[1] || (field[2] != 'Z' && field[2] != 'X'))
		return false;
	if (!watch->is_process)
		return true;

	/* A process whose first thread has exited looks like a zombie while the others run on. */
	for (int number = FIELD_STATE; field && number <= FIELD_THREAD_COUNT; number++)
		field = strchr(field + 1, ' ');
	return !field || strtol(field, NULL, 10) <= 1;
}

void task_watch_close(struct task_watch *watch)
{
	closep(&watch->stat_fd);
	closep(&watch->exit_fd);
}
