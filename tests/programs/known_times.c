/*
 * known_times SCENARIO: work whose CPU time is known from the kernel's own clocks. It prints that
 * time, in nanoseconds.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define MS 1000000L

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Reading a thread's clock is a system call, so with few @rounds the time is the kernel's. */
static inline __attribute__((always_inline)) void burn(long time_ns, int rounds)
{
	for (long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + time_ns;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (volatile int i = 0; i < rounds; i++)
			continue;
}

static void run_together(void *(*const *tasks)(void *), int count, int copies)
{
	static pthread_t threads[2000];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (int i = 0; i < count * copies; i++)
		if (pthread_create(&threads[i], &small, tasks[i % count], NULL))
			exit(EXIT_FAILURE);
	for (int i = 0; i < count * copies; i++)
		pthread_join(threads[i], NULL);
}

#define RUN_TOGETHER(copies, ...)                                            \
	do {                                                                 \
		void *(*const tasks[])(void *) = { __VA_ARGS__ };            \
		run_together(tasks, sizeof(tasks) / sizeof(*tasks), copies); \
	} while (0)

FUNCTION static void *computer(void *unused)
{
	prctl(PR_SET_NAME, "computer");
	burn(600 * MS, 100000);
	return unused;
}

FUNCTION static void *caller(void *unused)
{
	static char room[1 << 20];
	FILE *zeros = fopen("/dev/zero", "r");

	prctl(PR_SET_NAME, "caller");
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 600 * MS && fread(room, sizeof(room), 1, zeros))
		continue;
	return unused;
}

static void two_sides(void)
{
	RUN_TOGETHER(1, computer, caller);
}

FUNCTION static void *brief(void *unused)
{
	burn(MS / 2, 10000);
	return unused;
}

FUNCTION static void lasting(void)
{
	burn(500 * MS, 10000);
}

static void short_threads(void)
{
	lasting();
	for (int i = 0; i < 1000; i++)
		RUN_TOGETHER(1, brief);
}

static pthread_barrier_t start;

FUNCTION static void *one_of_many(void *unused)
{
	pthread_barrier_wait(&start);
	burn(2 * MS, 10000);
	return unused;
}

static void crowd(void)
{
	pthread_barrier_init(&start, NULL, 2000);
	RUN_TOGETHER(2000, one_of_many);
}

static inline __attribute__((always_inline)) void spin_until(long time_ns)
{
	while (clock_ns(CLOCK_MONOTONIC) < time_ns)
		for (volatile int i = 0; i < 200; i++)
			continue;
}

FUNCTION static void one_tenth(long time_ns)
{
	spin_until(time_ns);
}

FUNCTION static void nine_tenths(long time_ns)
{
	spin_until(time_ns);
}

static void kilohertz(void)
{
	for (long i = 0, start_ns = clock_ns(CLOCK_MONOTONIC); i < 2000; i++) {
		one_tenth(start_ns + i * MS + MS / 10);
		nine_tenths(start_ns + (i + 1) * MS);
	}
}

static int there[2], back[2];

FUNCTION static void *ping(void *unused)
{
	char byte = 0;

	for (int i = 0; i < 50000; i++)
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			exit(EXIT_FAILURE);
	close(there[1]);
	return unused;
}

FUNCTION static void *pong(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return unused;
}

static void ping_pong(void)
{
	if (pipe(there) < 0 || pipe(back) < 0)
		exit(EXIT_FAILURE);
	RUN_TOGETHER(1, ping, pong);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "two_sides", two_sides }, { "short_threads", short_threads },
		{ "crowd", crowd },         { "kilohertz", kilohertz },
		{ "ping_pong", ping_pong }, { "lasting", lasting },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (strcmp(argv[1], scenarios[i].name) == 0)
			scenarios[i].run();
	printf("%ld\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}
