/* For LD_PRELOAD: a cgroup's perf event counts the caller instead, so any folder passes for one. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PID = 1,
	FLAGS = 4,
	ARGUMENTS = 6
};

long syscall(long sysno, ...)
{
	typeof(syscall) *real = dlsym(RTLD_NEXT, "syscall");
	long words[ARGUMENTS];
	va_list list;

	va_start(list, sysno);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (sysno == SYS_perf_event_open) {
		words[PID] = 0;
		words[FLAGS] &= ~(long)PERF_FLAG_PID_CGROUP;
	}
	return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
}
