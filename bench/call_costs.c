/*
 * usage: call_costs ns|instructions. Calls timed() now and then, and prints what the median call
 * takes and what the whole loop takes for each call. Instructions are all those of CPU 0.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	CALLS = 2000,
	/* With less between the calls, sonde would time them in bursts. */
	PAUSE_ROUNDS = 100000,
};

static volatile long sink;
static int counter = -1;

static long now(void)
{
	struct timespec time;
	long count;

	if (counter >= 0)
		return read(counter, &count, sizeof(count)) == sizeof(count) ? count : 0;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

void timed(volatile long *count);

/* uftrace patches no code that addresses a global variable. */
__attribute__((noinline)) void timed(volatile long *count)
{
	*count = *count + 1;
}

static int compare(const void *left, const void *right)
{
	long a = *(const long *)left, b = *(const long *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { PERF_TYPE_HARDWARE, sizeof(attr),
					PERF_COUNT_HW_INSTRUCTIONS };
	static long costs[CALLS];

	if (argc > 1 && strcmp(argv[1], "instructions") == 0) {
		counter = (int)syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
		if (counter < 0) {
			perror("perf_event_open");
			return 1;
		}
	}

	long first = now();

	for (long i = 0; i < CALLS; i++) {
		for (long round = 0; round < PAUSE_ROUNDS; round++)
			sink = round;

		long start = now();

		timed(&sink);
		costs[i] = now() - start;
	}

	long whole = now() - first;

	qsort(costs, CALLS, sizeof(*costs), compare);
	printf("costs %ld %ld\n", costs[CALLS / 2], whole / CALLS);
	return 0;
}
