/*
 * random_work SEED: threads and processes of random lengths that compute, sleep, make system calls
 * and exec. Prints the CPU time of them all in nanoseconds, as the kernel's own clocks have it.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *work(void *seed)
{
	unsigned int dice = *(unsigned int *)seed;
	long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (50000L << rand_r(&dice) % 9);
	/* Reading the clock is a system call, so short rounds are mostly in the kernel. */
	int round = 1 << rand_r(&dice) % 16;

	usleep(rand_r(&dice) % 500);
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < round; i++)
			continue;
	return NULL;
}

static void work_in_thread(unsigned int seed)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, &seed) || pthread_join(thread, NULL))
		exit(1);
}

static void work_in_process(unsigned int seed)
{
	if (!fork()) {
		work(&seed);
		if (seed % 2)
			execlp("true", "true", NULL);
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	unsigned int dice = argc > 1 ? atoi(argv[1]) : 0;
	struct rusage children;

	for (int i = 0; i < 200; i++)
		(rand_r(&dice) % 2 ? work_in_thread : work_in_process)(rand_r(&dice));
	getrusage(RUSAGE_CHILDREN, &children);
	printf("%ld\n",
	       clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
		       (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000000000L +
		       (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1000L);
}
