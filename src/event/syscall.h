/* The system call, for which the C library has no wrapper. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>

#include "event/scope.h"

/* Returns a descriptor or a negative errno. @attr is a copy because E2BIG overwrites its size. */
static inline int event_syscall(struct perf_event_attr attr, const struct place *place,
				int group_fd)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place->cgroup ? PERF_FLAG_PID_CGROUP : 0);

	attr.size = sizeof(attr);
	/* Recent kernels refuse an ordinary user's call chains unless this is said as well. */
	attr.exclude_callchain_kernel |= attr.exclude_kernel;

	int fd = syscall(SYS_perf_event_open, &attr, place->cgroup ? place->cgroup_fd : place->tid,
			 place->cpu, group_fd, flags);
	return fd < 0 ? -errno : fd;
}
