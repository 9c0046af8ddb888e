/*
 * No thread is tied to a stage. Each takes a batch and works on it while that is in its cache, and
 * whichever thread finds the oldest batch ready finishes it.
 */
#include "base/stages.h"

#include "base/parallel.h"

enum {
	/* The second lets a thread go on while its last batch waits for an older one. */
	SLOTS_PER_JOB = 2,
	/* A feed's caller has other work too, and so asks for batches in bursts. */
	FEED_SLOTS_PER_JOB = 4,
};

struct slot {
	void *batch;
	bool is_ready;
	struct sonde_error *take_error, *work_error;
};

struct run {
	const struct stages *stages;
	void *context;
	unsigned int jobs, slot_count;

	pthread_mutex_t lock;
	/* For the threads, and for a feed's caller. */
	pthread_cond_t changed, progressed;
	/* Counted in batches. */
	uint64_t taken, finished;
	bool is_taking, is_finishing;
	/* No more is to be taken, and no more is to be finished. */
	bool has_ended, has_stopped;
	struct sonde_error *error;
	struct slot slots[STAGES_MAX_JOBS * FEED_SLOTS_PER_JOB];

	unsigned int worker_count, thread_count;
	pthread_t threads[STAGES_MAX_JOBS];
};

struct stages_feed {
	struct run run;
};

static void *run_worker(void *argument);

static struct slot *slot_of(struct run *run, uint64_t number)
{
	return &run->slots[number % run->slot_count];
}

static bool can_take(const struct run *run)
{
	return !run->has_ended && !run->is_taking && run->taken - run->finished < run->slot_count;
}

/* This and the next two are entered and left with the lock held. */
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
	pthread_cond_signal(&run->progressed);

	pthread_mutex_unlock(&run->lock);
	slot->work_error =
		slot->batch ? stages->work(run->context, slot->batch, worker) : error_no_memory();
	pthread_mutex_lock(&run->lock);
	slot->is_ready = true;
	if (slot == slot_of(run, run->finished))
		pthread_cond_signal(&run->progressed);
}

static void retire_oldest(struct run *run, struct sonde_error *error, bool is_last)
{
	struct slot *slot = slot_of(run, run->finished);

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

static void finish_oldest(struct run *run)
{
	struct slot *slot = slot_of(run, run->finished);
	bool is_last = false;

	run->is_finishing = true;
	pthread_mutex_unlock(&run->lock);

	struct sonde_error *error =
		TAKE(slot->work_error) ?: run->stages->finish(run->context, slot->batch, &is_last);

	pthread_mutex_lock(&run->lock);
	retire_oldest(run, error, is_last);
}

static void *run_worker(void *argument)
{
	struct run *run = argument;
	LOCK_SCOPE(&run->lock);
	unsigned int worker = run->worker_count++;

	while (!run->has_stopped) {
		if (run->stages->finish && !run->is_finishing &&
		    slot_of(run, run->finished)->is_ready)
			finish_oldest(run);
		else if (run->has_ended)
			break;
		else if (can_take(run))
			take_and_work(run, worker);
		else
			pthread_cond_wait(&run->changed, &run->lock);
	}
	return NULL;
}

static void start_run(struct run *run, const struct stages *stages, unsigned int jobs,
		      void *context)
{
	unsigned int usable = parallel_jobs(jobs);

	*run = (struct run){
		stages,
		context,
		MIN(usable, STAGES_MAX_JOBS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.progressed = PTHREAD_COND_INITIALIZER,
	};
	run->slot_count = run->jobs * (stages->finish ? SLOTS_PER_JOB : FEED_SLOTS_PER_JOB);
}

/* Once the stream has ended, since from then on no thread is started. */
static void end_run(struct run *run)
{
	for (unsigned int i = 0; i < run->thread_count; i++)
		pthread_join(run->threads[i], NULL);
	for (struct slot *slot = run->slots; slot < run->slots + run->slot_count; slot++) {
		if (slot->batch)
			run->stages->free_batch(run->context, slot->batch);
		free(slot->batch);
		sonde_error_free(slot->take_error);
		sonde_error_free(slot->work_error);
	}
}

struct sonde_error *stages_run(const struct stages *stages, unsigned int jobs, void *context)
{
	struct run run;

	start_run(&run, stages, jobs, context);
	run_worker(&run);
	end_run(&run);
	return run.error;
}

struct sonde_error *stages_feed_new(const struct stages *stages, unsigned int jobs, void *context,
				    struct stages_feed **feed)
{
	*feed = calloc_apart(sizeof(**feed));
	if (!*feed)
		return error_no_memory();
	start_run(&(*feed)->run, stages, jobs, context);
	/* The caller is worker 0. */
	(*feed)->run.worker_count = 1;
	return NULL;
}

void stages_feed_free(struct stages_feed *feed)
{
	if (!feed)
		return;
	pthread_mutex_lock(&feed->run.lock);
	feed->run.has_ended = true;
	pthread_cond_broadcast(&feed->run.changed);
	pthread_mutex_unlock(&feed->run.lock);
	end_run(&feed->run);
	free(feed);
}

struct sonde_error *stages_feed_next(struct stages_feed *feed, void **batch)
{
	struct run *run = &feed->run;
	LOCK_SCOPE(&run->lock);

	*batch = NULL;
	if (run->is_finishing)
		retire_oldest(run, NULL, false);
	while (!run->has_stopped && !(run->has_ended && run->finished == run->taken)) {
		struct slot *oldest = slot_of(run, run->finished);

		if (oldest->is_ready && oldest->work_error) {
			retire_oldest(run, TAKE(oldest->work_error), true);
		} else if (oldest->is_ready) {
			run->is_finishing = true;
			*batch = oldest->batch;
			break;
		} else if (can_take(run)) {
			take_and_work(run, 0);
		} else {
			pthread_cond_wait(&run->progressed, &run->lock);
		}
	}
	return TAKE(run->error);
}
