/*
 * Makes a system call that does next to nothing, again and again, and prints how many instructions
 * CPU 0 runs for each: in the median batch of calls, and in the whole loop.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	BATCHES = 1000,
	BATCH_CALLS = 100,
};

static long read_counter(int fd)
{
	long count;

	return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

static int compare(const void *left, const void *right)
{
	long a = *(const long *)left, b = *(const long *)right;

	return (a > b) - (a < b);
}

int main(void)
{
	struct perf_event_attr attr = { PERF_TYPE_HARDWARE, sizeof(attr),
					PERF_COUNT_HW_INSTRUCTIONS };
	int counter = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
	static long costs[BATCHES];

	if (counter < 0) {
		perror("perf_event_open");
		return 1;
	}

	long first = read_counter(counter), latest = first;

	for (int batch = 0; batch < BATCHES; batch++) {
		long start = latest;

		for (int i = 0; i < BATCH_CALLS; i++)
			syscall(SYS_getppid);
		latest = read_counter(counter);
		costs[batch] = latest - start;
	}
	qsort(costs, BATCHES, sizeof(*costs), compare);
	printf("costs %ld %ld\n", costs[BATCHES / 2] / BATCH_CALLS,
	       (latest - first) / BATCHES / BATCH_CALLS);
	return 0;
}
