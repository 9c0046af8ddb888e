#include "base/parallel.h"

#include <sched.h>
#include <signal.h>

struct pool {
	parallel_task *task;
	void *context;
	size_t count;

	pthread_mutex_t lock;
	size_t next_index;
	unsigned int next_worker;
	struct sonde_error *error;
	size_t error_index;
};

unsigned int parallel_jobs(unsigned int requested)
{
	cpu_set_t allowed;

	if (!requested) {
		/* The call fails only where there are more CPUs than a cpu_set_t holds. */
		bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;

		requested = known ? CPU_COUNT(&allowed) : PARALLEL_MAX_JOBS;
	}
	return MIN(requested, PARALLEL_MAX_JOBS);
}

static void *work(void *argument)
{
	struct pool *pool = argument;
	LOCK_SCOPE(&pool->lock);
	unsigned int worker = pool->next_worker++;

	while (!pool->error && pool->next_index < pool->count) {
		size_t index = pool->next_index++;

		pthread_mutex_unlock(&pool->lock);
		struct sonde_error *error = pool->task(pool->context, index, worker);
		pthread_mutex_lock(&pool->lock);

		if (error && (!pool->error || index < pool->error_index)) {
			pool->error = error_first(error, pool->error);
			pool->error_index = index;
		} else {
			sonde_error_free(error);
		}
	}
	return NULL;
}

struct sonde_error *parallel_for(size_t count, unsigned int jobs, parallel_task *task,
				 void *context)
{
	struct pool pool = { task, context, count, PTHREAD_MUTEX_INITIALIZER };
	pthread_t threads[PARALLEL_MAX_JOBS];
	size_t wanted = MIN(count, (size_t)parallel_jobs(jobs));
	size_t started = 0;

	/* A thread that cannot be had costs only speed: the others take its share. */
	while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, &pool) == 0)
		started++;
	work(&pool);
	while (started)
		pthread_join(threads[--started], NULL);
	return pool.error;
}

void *calloc_apart(size_t size_bytes)
{
	void *memory = aligned_alloc(CACHE_LINE_BYTES, ALIGN_UP(size_bytes, CACHE_LINE_BYTES));

	return memory ? memset(memory, 0, size_bytes) : NULL;
}

struct sonde_error *thread_start_deaf(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int errnum = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum ? error_os(errnum, "cannot start a thread") : NULL;
}
