/*
 * Starts 200 threads a moment apart. At the end of its input each of them takes
 * 500 page faults, and it exits.
 */
#include <pthread.h>
#include <stdio.h>

#include "known_work.h"

enum {
	THREAD_COUNT = 200
};

static pthread_barrier_t cue;

static void *worker(void *unused)
{
	pthread_barrier_wait(&cue);
	take_faults(500);
	return unused;
}

static void *starter(void *unused)
{
	pthread_t threads[THREAD_COUNT];

	for (int i = 0; i < THREAD_COUNT; i++) {
		if (pthread_create(&threads[i], NULL, worker, NULL))
			abort();
		usleep(500);
	}
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
	return unused;
}

int main(void)
{
	pthread_t thread;

	pthread_barrier_init(&cue, NULL, THREAD_COUNT + 1);
	if (pthread_create(&thread, NULL, starter, NULL))
		abort();
	while (getchar() != EOF)
		continue;
	pthread_barrier_wait(&cue);
	return pthread_join(thread, NULL);
}
