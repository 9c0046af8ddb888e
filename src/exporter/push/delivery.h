/* One file on its way to the server: which of its profiles is next, and what has come of each. */
#pragma once

#include "exporter/push/batch.h"
#include "exporter/push/queue.h"
#include "exporter/push/receipts.h"
#include "exporter/push/verdict.h"

/* A job's parts go one after the other. */
struct delivery_job {
	const struct batch_job *requests;
	bool is_under_way, is_put_off;
	unsigned int failures;
};

struct delivery {
	struct layout_file file;
	struct receipts receipts;
	struct batch batch;
	VEC(struct delivery_job) jobs;
	/* No job before this one can be sent now. */
	size_t next_job;
	/* The server takes nothing of this file's time. */
	bool is_too_old, is_too_new;
};

/*
 * Claims the file and reads it. @delivery stays null if the file is gone, or another pusher has
 * finished it or, with @is_busy, is at it. @is_damaged: the error is one that will never go away.
 */
MUST_CHECK struct sonde_error *delivery_open(const struct queue *queue,
					     const struct layout_file *file,
					     const struct push_settings *settings,
					     struct delivery **delivery, bool *is_busy,
					     bool *is_damaged);
void delivery_close(struct delivery *delivery);
DEFINE_CLEANUP(struct delivery, delivery_close)

/* The next job that has a part to send, or null. */
struct delivery_job *delivery_next(struct delivery *delivery);

/* The job is the request's context. */
MUST_CHECK struct sonde_error *delivery_post(struct delivery *delivery, struct delivery_job *job,
					     struct client *client);

MUST_CHECK struct sonde_error *delivery_settle(struct delivery *delivery, struct delivery_job *job,
					       enum verdict verdict);

/* How many profiles are neither accepted nor refused for good. */
size_t delivery_count_left(const struct delivery *delivery);
