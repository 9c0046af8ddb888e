/* Noticing the end of processes and threads that are not sonde's children. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct task_watch {
	pid_t id;
	/* The task's stat file, which stays bound to it even if its ID is reused. */
	int stat_fd;
	/* Readable once it has exited. -1 for threads and before Linux 5.3: ask now and then. */
	int exit_fd;
	bool is_process;
};

/* A task that is gone already gives a watch that has ended. */
MUST_CHECK struct sonde_error *task_watch_open(struct task_watch *watch, pid_t id, bool is_process);

bool task_watch_has_ended(const struct task_watch *watch);

/* May be called more than once. A closed watch has ended. */
void task_watch_close(struct task_watch *watch);
