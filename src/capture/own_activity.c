/*
 * A filter can be set only once, and sonde starts threads afterwards. So threads are known by a
 * name that no other process has. The main thread goes by its ID, as its name is the process's.
 */
#include "capture/own_activity.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "os/process.h"
#include "perfdata/trace_format.h"

/* The inode of the first PID namespace. Tracepoints have its IDs, which no other can learn. */
#define ROOT_PID_NAMESPACE 0xeffffffc

enum {
	/* A filter must fit in a page. */
	MAX_CARRIER_THREADS = 64,
	PATH_BYTES = 64,
};

/* These tell what state a CPU or a device is in, and a gap would falsify what comes after it. */
static const char *const whole_systems[] = { "sched:", "power:", "block:", "ftrace:" };

static bool stat_of_process(pid_t pid, const char *name, struct stat *status)
{
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return stat(path, status) == 0;
}

/* A shell, sudo or su that lies between has the same output. */
pid_t own_activity_find_carrier(void)
{
	struct process_stat process = { .parent = getppid() };
	struct stat own, other;

	if (fstat(STDOUT_FILENO, &own) < 0)
		return 0;
	while (process.parent > 1 && stat_of_process(process.parent, "fd/1", &other) &&
	       other.st_dev == own.st_dev && other.st_ino == own.st_ino)
		if (!process_stat_read(process.parent, &process))
			return 0;
	return process.parent > 1 ? process.parent : 0;
}

bool own_activity_has_kernel_ids(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == ROOT_PID_NAMESPACE;
}

static void name_threads(const char *name, bool spares_main)
{
	CLEANUP(closedirp) DIR *threads = opendir("/proc/self/task");
	char path[PATH_BYTES];

	for (pid_t tid; threads && (tid = process_next_in(threads)) >= 0;) {
		snprintf(path, sizeof(path), "%d/comm", tid);

		CLEANUP(closep) int fd = openat(dirfd(threads), path, O_WRONLY | O_CLOEXEC);

		if (fd >= 0 && !(spares_main && tid == getpid()) &&
		    write(fd, name, strlen(name)) < 0)
			continue;
	}
}

static void exclude_threads(pid_t pid, struct buffer *filter)
{
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	CLEANUP(closedirp) DIR *threads = opendir(path);
	pid_t tid;

	for (int i = 0; threads && i < MAX_CARRIER_THREADS && (tid = process_next_in(threads)) >= 0;
	     i++)
		buffer_printf(filter, " && common_pid != %d", tid);
}

/* An interrupt is no doing of the thread that it happens to interrupt. */
static void write_filter(const struct scope *scope, struct buffer *filter)
{
	const char *name = threads_take_own_name();
	bool has_ids = own_activity_has_kernel_ids();

	name_threads(name, has_ids);
	buffer_printf(filter, "(COMM != \"%s\"", name);
	if (has_ids)
		buffer_printf(filter, " && common_pid != %d", getpid());
	if (has_ids && scope->carrier)
		exclude_threads(scope->carrier, filter);
	buffer_printf(filter, ") || common_flags & %d", TRACE_FLAGS_IN_INTERRUPT);
}

static bool is_filtered(const struct event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(whole_systems); i++)
		if (text_starts_with(event->name, whole_systems[i]))
			return false;
	return event->attr.type == PERF_TYPE_TRACEPOINT;
}

struct sonde_error *own_activity_exclude(struct event_list *list, const struct scope *scope)
{
	CLEANUP(buffer_free) struct buffer filter = { 0 };

	vec_for_each (event, &list->events) {
		if (!scope_is_system_wide(scope) || !is_filtered(event))
			continue;
		if (!filter.bytes.count)
			write_filter(scope, &filter);
		TRY(buffer_check(&filter));
		event->own_filter = arena_strdup(&list->arena, buffer_string(&filter));
		if (!event->own_filter)
			return error_no_memory();
	}
	return NULL;
}
