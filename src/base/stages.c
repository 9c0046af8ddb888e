/*
 * No thread is tied to a stage. Each takes a batch and works on it while that is in its cache, and
 * whichever thread finds the oldest batch ready finishes it.
 */
#include "base/stages.h"

#include "base/parallel.h"

/* The second lets a thread go on while its last batch waits for an older one. */
enum {
	SLOTS_PER_JOB = 2
};

struct slot {
	void *batch;
	bool is_ready;
	struct sonde_error *take_error, *work_error;
};

struct run {
	const struct stages *stages;
	void *context;
	unsigned int jobs;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	/* Counted in batches. */
	uint64_t taken, finished;
	bool is_taking, is_finishing;
	/* No more is to be taken, and no more is to be finished. */
	bool has_ended, has_stopped;
	struct sonde_error *error;
	struct slot slots[STAGES_MAX_JOBS * SLOTS_PER_JOB];

	unsigned int worker_count, thread_count;
	pthread_t threads[STAGES_MAX_JOBS];
};

static void *run_worker(void *argument);

static struct slot *slot_of(struct run *run, uint64_t number)
{
	return &run->slots[number % (run->jobs * SLOTS_PER_JOB)];
}

/* This and the next are entered and left with the lock held. */
static void take_and_work(struct run *run, unsigned int worker)
{
	const struct stages *stages = run->stages;
	struct slot *slot = slot_of(run, run->taken);
	bool is_last = false;

	run->is_taking = true;
	pthread_mutex_unlock(&run->lock);
	slot->batch = slot->batch ?: calloc_apart(stages->batch_bytes);
	if (slot->batch)
		slot->take_error = stages->take(run->context, slot->batch, &is_last);
	pthread_mutex_lock(&run->lock);

	run->is_taking = false;
	run->taken++;
	run->has_ended |= is_last || slot->take_error || !slot->batch;
	/* A thread that cannot be had costs only speed. */
	if (!run->has_ended && run->thread_count + 1 < run->jobs)
		run->thread_count +=
			thread_start(&run->threads[run->thread_count], run_worker, run) == 0;
	if (run->has_ended)
		pthread_cond_broadcast(&run->changed);
	else
		pthread_cond_signal(&run->changed);

	pthread_mutex_unlock(&run->lock);
	slot->work_error =
		slot->batch ? stages->work(run->context, slot->batch, worker) : error_no_memory();
	pthread_mutex_lock(&run->lock);
	slot->is_ready = true;
}

static void finish_oldest(struct run *run)
{
	struct slot *slot = slot_of(run, run->finished);
	bool is_last = false;

	run->is_finishing = true;
	pthread_mutex_unlock(&run->lock);

	struct sonde_error *error =
		TAKE(slot->work_error) ?: run->stages->finish(run->context, slot->batch, &is_last);

	pthread_mutex_lock(&run->lock);
	run->is_finishing = slot->is_ready = false;
	run->finished++;
	run->error = error_first(error, TAKE(slot->take_error));
	if (run->error || is_last) {
		run->has_ended = run->has_stopped = true;
		pthread_cond_broadcast(&run->changed);
	} else {
		pthread_cond_signal(&run->changed);
	}
}

static void *run_worker(void *argument)
{
	struct run *run = argument;
	LOCK_SCOPE(&run->lock);
	unsigned int worker = run->worker_count++;

	while (!run->has_stopped) {
		if (!run->is_finishing && slot_of(run, run->finished)->is_ready)
			finish_oldest(run);
		else if (run->has_ended)
			break;
		else if (!run->is_taking && run->taken - run->finished < run->jobs * SLOTS_PER_JOB)
			take_and_work(run, worker);
		else
			pthread_cond_wait(&run->changed, &run->lock);
	}
	return NULL;
}

struct sonde_error *stages_run(const struct stages *stages, unsigned int jobs, void *context)
{
	unsigned int usable = parallel_jobs(jobs);
	struct run run = { stages, context, MIN(usable, STAGES_MAX_JOBS), PTHREAD_MUTEX_INITIALIZER,
			   PTHREAD_COND_INITIALIZER };

	/* It returns only once the stream has ended, and from then on no thread is started. */
	run_worker(&run);
	for (unsigned int i = 0; i < run.thread_count; i++)
		pthread_join(run.threads[i], NULL);
	for (struct slot *slot = run.slots; slot < run.slots + ARRAY_SIZE(run.slots); slot++) {
		if (slot->batch)
			stages->free_batch(context, slot->batch);
		free(slot->batch);
		sonde_error_free(slot->take_error);
		sonde_error_free(slot->work_error);
	}
	return run.error;
}
