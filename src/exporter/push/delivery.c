#include "exporter/push/delivery.h"

#include "exporter/push/reader.h"

enum {
	/* After so many, the profile itself is suspected, and the others go first. */
	FAILURE_LIMIT = 3
};

void delivery_close(struct delivery *delivery)
{
	receipts_close(&delivery->receipts);
	batch_free(&delivery->batch);
	vec_free(&delivery->jobs);
	free(delivery);
}

/* The list is read with the claim in hand, since another pusher may just have given that up. */
static struct sonde_error *claim(const struct queue *queue, struct delivery *delivery,
				 bool *is_busy, bool *is_wanted)
{
	const char *folder = queue->options.folder;
	const struct layout_file *file = &delivery->file;
	CLEANUP(pushed_free) struct pushed pushed = { 0 };

	TRY(receipts_claim(&delivery->receipts, folder, file, is_busy));
	TRY(pushed_read(folder, &file->host, &pushed));
	*is_wanted = !*is_busy && queue_wants(queue, pushed_outcome_of(&pushed, file->start_s));
	return NULL;
}

struct sonde_error *delivery_open(const struct queue *queue, const struct layout_file *file,
				  const struct push_settings *settings, struct delivery **delivery,
				  bool *is_busy, bool *is_damaged)
{
	CLEANUP(delivery_closep) struct delivery *made = malloc(sizeof(*made));
	CLEANUP(closep) int fd = -1;
	bool is_wanted = true;

	if (!made)
		return error_no_memory();
	*made = (struct delivery){ *file, .receipts.fd = -1 };
	TRY(queue_open_file(queue, file, &fd));
	if (fd >= 0 && !queue->options.ignores_past)
		TRY(claim(queue, made, is_busy, &is_wanted));
	if (fd < 0 || !is_wanted)
		return NULL;

	struct sonde_error *error = reader_build_batch(fd, file, settings, &made->batch);
	if (error) {
		*is_damaged = sonde_error_code(error) == SONDE_ERROR_FORMAT ||
			      sonde_error_code(error) == SONDE_ERROR_UNSUPPORTED;
		return error;
	}
	TRY(receipts_load(&made->receipts, made->batch.jobs.count));
	vec_for_each (requests, &made->batch.jobs)
		TRY(vec_push(&made->jobs, (struct delivery_job){ requests }));
	*delivery = TAKE(made);
	return NULL;
}

static size_t count_left(const struct delivery *delivery, size_t job)
{
	size_t count = delivery->batch.jobs.items[job].parts.count;

	return count - MIN(count, receipts_count(&delivery->receipts, job));
}

struct delivery_job *delivery_next(struct delivery *delivery)
{
	if (delivery->is_too_old || delivery->is_too_new)
		return NULL;
	for (; delivery->next_job < delivery->jobs.count; delivery->next_job++) {
		struct delivery_job *job = &delivery->jobs.items[delivery->next_job];

		if (!job->is_under_way && !job->is_put_off &&
		    count_left(delivery, delivery->next_job))
			return job;
	}
	return NULL;
}

struct sonde_error *delivery_post(struct delivery *delivery, struct delivery_job *job,
				  struct client *client)
{
	size_t part = receipts_count(&delivery->receipts, job - delivery->jobs.items);

	TRY(client_post(client, job->requests->target, &job->requests->parts.items[part], job));
	job->is_under_way = true;
	return NULL;
}

struct sonde_error *delivery_settle(struct delivery *delivery, struct delivery_job *job,
				    enum verdict verdict)
{
	size_t index = job - delivery->jobs.items;

	job->is_under_way = false;
	delivery->next_job = MIN(delivery->next_job, index);
	switch (verdict) {
	case VERDICT_ACCEPTED:
	case VERDICT_INVALID:
	case VERDICT_TOO_LARGE:
		job->failures = 0;
		return receipts_add(&delivery->receipts, index);
	case VERDICT_TOO_OLD:
		delivery->is_too_old = true;
		break;
	case VERDICT_TOO_NEW:
		delivery->is_too_new = true;
		break;
	case VERDICT_TOO_MANY_SERIES:
		job->is_put_off = true;
		break;
	case VERDICT_FAILED:
		job->is_put_off = ++job->failures >= FAILURE_LIMIT;
		break;
	case VERDICT_UNAVAILABLE:
		break;
	}
	return NULL;
}

size_t delivery_count_left(const struct delivery *delivery)
{
	size_t count = 0;

	for (size_t job = 0; job < delivery->jobs.count; job++)
		count += count_left(delivery, job);
	return count;
}
