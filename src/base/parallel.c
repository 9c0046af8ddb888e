#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>

enum {
	THREAD_NAME_BYTES = 16
};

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
	while (started + 1 < wanted && thread_start(&threads[started], work, &pool) == 0)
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

/* Like the names of threads themselves, this belongs to the whole process. */
static char own_name[THREAD_NAME_BYTES];
static atomic_bool has_own_name;

static void make_own_name(void)
{
	snprintf(own_name, sizeof(own_name), "sonde-%u", (unsigned int)getpid() % 100000000);
	has_own_name = true;
}

const char *threads_take_own_name(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_own_name);
	return own_name;
}

/* A thread is born with its creator's name. To rename it afterwards would be too late. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context)
{
	char name[THREAD_NAME_BYTES];
	bool lends_name =
		has_own_name && prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, own_name) == 0;
	int errnum = pthread_create(thread, NULL, run, context);

	if (lends_name)
		prctl(PR_SET_NAME, name);
	return errnum;
}

struct sonde_error *thread_start_deaf(pthread_t *thread, void *(*run)(void *context), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int errnum = thread_start(thread, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return errnum ? error_os(errnum, "cannot start a thread") : NULL;
}
