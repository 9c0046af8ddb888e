/* Spreading independent tasks over threads. */
#pragma once

#include <pthread.h>

#include "base/error.h"

enum {
	PARALLEL_MAX_JOBS = 256
};

/* @worker is below the number of jobs and never runs two tasks at once, so it can index state. */
typedef struct sonde_error *parallel_task(void *context, size_t index, unsigned int worker);

/* How many jobs @requested stands for: 0 means one for each CPU that this process may use. */
unsigned int parallel_jobs(unsigned int requested);

/*
 * Runs tasks 0 to @count - 1, starting them in that order, on up to @jobs threads of which the
 * caller's is one. After a failure no more are started. The error returned is that of the lowest
 * index, so it does not depend on @jobs.
 */
MUST_CHECK struct sonde_error *parallel_for(size_t count, unsigned int jobs, parallel_task *task,
					    void *context);

/* As calloc(), on cache lines of its own, so that writing it stalls no other thread. */
void *calloc_apart(size_t size_bytes);

/*
 * From now on, threads are started under a name that tells them from any other process's. Returns
 * that name.
 */
const char *threads_take_own_name(void);

/* As pthread_create(), and heeds the above. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* Starts a thread that has every signal blocked. To it, a closed pipe is just an error. */
MUST_CHECK struct sonde_error *thread_start_deaf(pthread_t *thread, void *(*run)(void *context),
						 void *context);

static inline void mutex_unlockp(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds @mutex until the end of the enclosing block. */
#define LOCK_SCOPE(mutex)                                        \
	CLEANUP(mutex_unlockp) pthread_mutex_t *held_ = (mutex); \
	pthread_mutex_lock(held_)
