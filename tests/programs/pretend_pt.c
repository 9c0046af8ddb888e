/*
 * Preloaded into sonde, this stands in for the kernel's Intel PT driver. The event becomes a dummy,
 * and the first ring that is mapped holds the file $PRETEND_PT_RING, with its head at
 * $PRETEND_PT_HEAD. Everything else, the sideband included, is the real kernel's.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

enum {
	PT_TYPE = 8,
	MAX_CPUS = 4096
};

static struct perf_event_mmap_page *control_pages[MAX_CPUS];
static int cpu_of_fd[1 << 16], ring_owners[MAX_CPUS];
static char is_trace[1 << 16];

static long open_event(struct perf_event_attr attr, const long words[6])
{
	char is_pt = attr.type == PT_TYPE;

	if (is_pt) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
	}
	long fd = REAL(syscall)(SYS_perf_event_open, &attr, words[1], words[2], words[3], words[4]);

	if (fd >= 0) {
		cpu_of_fd[fd] = (int)words[2] + 1;
		is_trace[fd] = is_pt;
	}
	return fd;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(*(struct perf_event_attr *)words[0], words);
	return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void *map_trace(struct perf_event_mmap_page *control, size_t size, int protection)
{
	static int rings;

	/* What the kernel asks of a ring that it is to overwrite. */
	if (protection != PROT_READ || size != control->aux_size || size & (size - 1))
		abort();
	control->cap_user_time_zero = 1;
	control->time_zero = 0;
	control->time_mult = 1;
	control->time_shift = 0;
	if (rings++)
		return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	control->aux_head = strtoull(getenv("PRETEND_PT_HEAD"), NULL, 10);
	return mmap(NULL, size, protection, MAP_PRIVATE,
		    open(getenv("PRETEND_PT_RING"), O_RDONLY | O_CLOEXEC), 0);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	int cpu = fd < 0 || !(flags & MAP_SHARED) ? 0 : cpu_of_fd[fd];

	if (cpu && offset && (__u64)offset == control_pages[cpu]->aux_offset) {
		/* The kernel counts mappings by event, and warns of one that has only this. */
		if (!is_trace[fd] || fd != ring_owners[cpu])
			abort();
		return map_trace(control_pages[cpu], size, protection);
	}
	void *mapped = REAL(mmap64)(address, size, protection, flags, fd, offset);

	if (cpu) {
		control_pages[cpu] = mapped;
		ring_owners[cpu] = fd;
	}
	return mapped;
}
