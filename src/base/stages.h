/*
 * Work on a stream, in batches that each pass three stages. The first and the last take one batch
 * at a time, in order, so they need no locks of their own. The one between runs on all cores.
 * Different stages do run side by side.
 */
#pragma once

#include "base/error.h"

/* With more, the stages that take one batch at a time could not keep up. */
enum {
	STAGES_MAX_JOBS = 16
};

struct stages {
	/* A batch starts zeroed, and is used again and again. */
	size_t batch_bytes;
	void (*free_batch)(void *context, void *batch);

	/* After a failure, what it has put in @batch still passes the other stages. */
	struct sonde_error *(*take)(void *context, void *batch, bool *is_last);
	/* @worker is below STAGES_MAX_JOBS and never has two batches, so it can index state. */
	struct sonde_error *(*work)(void *context, void *batch, unsigned int worker);
	/* Setting @is_last drops the batches that follow. */
	struct sonde_error *(*finish)(void *context, void *batch, bool *is_last);
};

/*
 * @jobs is as for parallel_jobs(), and a single batch starts no thread. The error returned is that
 * of the earliest batch, so it does not depend on @jobs.
 */
MUST_CHECK struct sonde_error *stages_run(const struct stages *stages, unsigned int jobs,
					  void *context);

/*
 * The same for a caller that is itself the last stage, so @stages has no finish. The threads run
 * ahead between its calls, and it helps them whenever it would have to wait.
 */
struct stages_feed;

MUST_CHECK struct sonde_error *stages_feed_new(const struct stages *stages, unsigned int jobs,
					       void *context, struct stages_feed **feed);
void stages_feed_free(struct stages_feed *feed);

/* Yields the batches in order, each until the next call, and then null. */
MUST_CHECK struct sonde_error *stages_feed_next(struct stages_feed *feed, void **batch);
