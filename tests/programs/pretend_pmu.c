/*
 * Preloaded into sonde, this stands in for a PMU whose every event is the task's clock. With
 * $PRETEND_PMU_APPLE it refuses, as Apple's does, an event that does not leave guests out. With
 * $PRETEND_PMU_TAKEN its events never run, and with $PRETEND_FORBIDDEN no event may be opened.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	typeof(syscall) *real = dlsym(RTLD_NEXT, "syscall");
	struct perf_event_attr attr;
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && getenv("PRETEND_FORBIDDEN")) {
		errno = EACCES;
		return -1;
	}
	if (number == SYS_perf_event_open &&
	    ((struct perf_event_attr *)words[0])->type == PERF_TYPE_HARDWARE) {
		attr = *(struct perf_event_attr *)words[0];
		if (getenv("PRETEND_PMU_APPLE") && !attr.exclude_guest) {
			errno = EOPNOTSUPP;
			return -1;
		}
		/* The thread stays on this CPU, and the event waits for it on another. */
		if (getenv("PRETEND_PMU_TAKEN")) {
			int here = sched_getcpu();
			cpu_set_t cpus = { 0 };

			CPU_SET(here, &cpus);
			sched_setaffinity(0, sizeof(cpus), &cpus);
			words[2] = !here;
		}
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_TASK_CLOCK;
		words[0] = (long)&attr;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
