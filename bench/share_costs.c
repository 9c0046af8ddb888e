/*
 * usage: share_costs read | share_costs switch CGROUP CGROUP
 * Prints what one operation costs on the emulated device, whose clock advances by a nanosecond for
 * each instruction. "read" gives sonde_thread_read() and then read(2), each for two events.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sonde/thread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCHES = 20,
	BATCH_SIZE = 100
};

static struct sonde_thread *reader;
static int group_fd, there[2], back[2];

static void require(int holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "cannot %s\n", what);
	exit(1);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The loop is included. The cheapest batch is one that no timer tick fell into. */
__attribute__((always_inline)) static inline double cost_of(void (*operation)(void))
{
	double least_ns = 0;

	for (int batch = 0; batch < BATCHES; batch++) {
		double start_ns = now_ns();

		for (int i = 0; i < BATCH_SIZE; i++)
			operation();

		double spent_ns = now_ns() - start_ns;
		if (!batch || spent_ns < least_ns)
			least_ns = spent_ns;
	}
	return least_ns / BATCH_SIZE;
}

static inline void read_shared(void)
{
	struct sonde_reading readings[2];
	uint64_t cpu_time_ns;

	require(!sonde_thread_read(reader, readings, &cpu_time_ns), "read the shared counters");
}

static inline void read_group(void)
{
	uint64_t values[5];

	require(read(group_fd, values, sizeof(values)) == sizeof(values), "read the group");
}

static int open_event(uint64_t config, int leader_fd)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = config,
					.read_format = PERF_FORMAT_GROUP |
						       PERF_FORMAT_TOTAL_TIME_ENABLED |
						       PERF_FORMAT_TOTAL_TIME_RUNNING };
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, leader_fd, 0);

	require(fd >= 0, "open an event");
	return fd;
}

static void compare_reads(void)
{
	require(!sonde_thread_open("cycles,instructions", NULL, &reader), "open a reader");
	printf("%.0f ", cost_of(read_shared));
	require(sonde_thread_path(reader) == SONDE_READ_SHARED, "use the shared path");
	sonde_thread_close(reader);

	group_fd = open_event(PERF_COUNT_HW_CPU_CYCLES, -1);
	open_event(PERF_COUNT_HW_INSTRUCTIONS, group_fd);
	printf("%.0f\n", cost_of(read_group));
}

static void join(const char *cgroup)
{
	require(chdir(cgroup) == 0 && write(open("cgroup.procs", O_WRONLY), "0", 1) == 1,
		"join the cgroup");
}

static void switch_twice(void)
{
	char byte = 0;

	require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "pass the byte");
}

static void time_switches(char **cgroups)
{
	char byte;

	require(pipe(there) == 0 && pipe(back) == 0, "make pipes");
	if (fork() == 0) {
		close(there[1]);
		join(cgroups[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}
	join(cgroups[0]);
	printf("%.0f\n", cost_of(switch_twice) / 2);
}

int main(int argc, char **argv)
{
	if (argc == 4)
		time_switches(argv + 2);
	else
		compare_reads();
	return 0;
}
