#include "workload/task_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "os/process.h"

struct sonde_error *task_watch_open(struct task_watch *watch, pid_t id, bool is_process)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", id, id);
	*watch = (struct task_watch){ .id = id, .exit_fd = -1, .is_process = is_process };
	watch->stat_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (watch->stat_fd < 0)
		return errno == ENOENT ? NULL : error_os(errno, "cannot watch task %d", id);
	if (is_process)
		watch->exit_fd = syscall(SYS_pidfd_open, id, 0);
	return NULL;
}

bool task_watch_has_ended(const struct task_watch *watch)
{
	char line[1024] = "";
	struct process_stat stat;

	if (pread(watch->stat_fd, line, sizeof(line) - 1, 0) <= 0)
		return true;
	if (!process_stat_parse(line, &stat) || !strchr("ZX", stat.state))
		return false;
	/* A process whose first thread has exited looks like a zombie while the others run on. */
	return !watch->is_process || stat.thread_count <= 1;
}

void task_watch_close(struct task_watch *watch)
{
	closep(&watch->stat_fd);
	closep(&watch->exit_fd);
}
