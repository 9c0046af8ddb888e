#include "perfdata/file/ordered_reader.h"

#include "base/parallel.h"
#include "base/stages.h"

enum {
	/* Large against the cost of starting a thread, and small enough for the shared cache. */
	BATCH_BYTES = 2 << 20,
	/* So many plain records in a row are taken as a sign that a thread will pay. */
	LONG_RUN_RECORDS = 4096,
	/* Digesting starts a thread only when it has work for one. */
	DIGESTED_RUN_RECORDS = 16,
	PREFETCH_BYTES = 1024,
};

struct batched_record {
	struct record record;
	uint64_t time_ns;
	uint64_t bytes[];
};

/* Records in order, each a struct batched_record, side by side so that reading them is cheap. */
struct record_batch {
	VEC(char) bytes;
	/* What stopped the filling. It counts once the records before it are taken. */
	struct sonde_error *error;
};

/* While the second thread runs, all of this is its own, and so is the reader. */
struct sorter {
	struct reader *reader;
	struct order *order;
	struct record_batch batch;
};

struct digested_batch {
	struct cursor records;
	struct order_batch digests;
};

/* What the threads that make digests share. */
struct digestion {
	struct reader *reader;
	const struct digester *digester;
	struct trace_sample_decoder decoder;
};

struct ordered_reader {
	struct record_batch batch;
	size_t taken_bytes;
	unsigned int jobs;
	size_t plain_run;
	bool is_exhausted;
	/* The sorter's batch comes next, and whether @thread is still to be joined. */
	bool sorter_has_batch, sorter_runs;
	pthread_t thread;

	/* Null unless digests are being made, and unless some are on their way into the queue. */
	struct stages_feed *feed;
	struct digested_batch *digested;

	_Alignas(CACHE_LINE_BYTES) struct digestion digestion;
	_Alignas(CACHE_LINE_BYTES) struct sorter sorter;
};

static size_t batched_size(const struct record *record)
{
	return sizeof(struct batched_record) + ALIGN_UP(record->size_bytes, sizeof(uint64_t));
}

static struct sonde_error *batch_add(struct record_batch *batch, const struct record *record,
				     uint64_t time_ns)
{
	TRY(vec_reserve(&batch->bytes, batched_size(record)));

	struct batched_record *added = (void *)(batch->bytes.items + batch->bytes.count);
	added->record = *record;
	added->time_ns = time_ns;
	memcpy(added->bytes, record->bytes, record->size_bytes);
	batch->bytes.count += batched_size(record);
	return NULL;
}

static void record_batch_free(struct record_batch *batch)
{
	vec_free(&batch->bytes);
	sonde_error_free(batch->error);
}

static struct sonde_error *sorter_push(struct sorter *sorter, const struct record *record)
{
	TRY_WRAP(order_push(sorter->order, record), "%s", reader_name(sorter->reader));
	return NULL;
}

/* Stops short at a record that is not plain, which is the first thread's to read. */
static struct sonde_error *fill_batch(struct sorter *sorter)
{
	struct record record;
	uint64_t time_ns;

	while (sorter->batch.bytes.count < BATCH_BYTES) {
		if (order_pop(sorter->order, &record, &time_ns))
			TRY(batch_add(&sorter->batch, &record, time_ns));
		else if (reader_next_plain(sorter->reader, &record))
			TRY(sorter_push(sorter, &record));
		else
			break;
	}
	return NULL;
}

static void *run_sorter(void *context)
{
	struct sorter *sorter = context;

	sorter->batch.bytes.count = 0;
	sorter->batch.error = fill_batch(sorter);
	return NULL;
}

/* A thread that cannot be had costs only speed. */
static void start_sorter(struct ordered_reader *ordered)
{
	ordered->sorter_runs =
		pthread_create(&ordered->thread, NULL, run_sorter, &ordered->sorter) == 0;
	ordered->sorter_has_batch = ordered->sorter_runs;
	ordered->plain_run = 0;
}

static void await_sorter(struct ordered_reader *ordered)
{
	if (TAKE(ordered->sorter_runs))
		pthread_join(ordered->thread, NULL);
}

static void swap_batches(struct ordered_reader *ordered)
{
	struct record_batch spent = ordered->batch;

	await_sorter(ordered);
	ordered->batch = ordered->sorter.batch;
	ordered->sorter.batch = spent;
	ordered->sorter_has_batch = false;
	ordered->taken_bytes = 0;
	if (ordered->batch.bytes.count >= BATCH_BYTES)
		start_sorter(ordered);
}

static bool take_batched(struct ordered_reader *ordered, struct record *record, uint64_t *time_ns)
{
	if (ordered->taken_bytes == ordered->batch.bytes.count)
		return false;

	const char *next = ordered->batch.bytes.items + ordered->taken_bytes;
	const struct batched_record *taken = (const void *)next;

	/* These bytes are in another core's cache. */
	for (size_t i = 0; i < 3 * CACHE_LINE_BYTES; i += CACHE_LINE_BYTES)
		__builtin_prefetch(next + PREFETCH_BYTES + i);
	*record = taken->record;
	record->bytes = (const uint8_t *)taken->bytes;
	*time_ns = taken->time_ns;
	ordered->taken_bytes += batched_size(&taken->record);
	return true;
}

static struct sonde_error *queue_one(struct ordered_reader *ordered, struct record *record)
{
	struct sorter *sorter = &ordered->sorter;

	if (reader_next_plain(sorter->reader, record)) {
		ordered->plain_run++;
		return sorter_push(sorter, record);
	}
	ordered->plain_run = 0;
	TRY(reader_next(sorter->reader, record));
	if (record->bytes)
		return sorter_push(sorter, record);
	order_finish(sorter->order);
	ordered->is_exhausted = true;
	return NULL;
}

struct sonde_error *ordered_reader_next(struct ordered_reader *ordered, struct record *record,
					uint64_t *time_ns)
{
	while (!take_batched(ordered, record, time_ns)) {
		TRY(TAKE(ordered->batch.error));
		if (ordered->sorter_has_batch) {
			swap_batches(ordered);
		} else if (order_pop(ordered->sorter.order, record, time_ns)) {
			break;
		} else if (ordered->is_exhausted) {
			record->bytes = NULL;
			break;
		} else if (ordered->jobs > 1 && ordered->plain_run >= LONG_RUN_RECORDS) {
			start_sorter(ordered);
		} else {
			TRY(queue_one(ordered, record));
		}
	}
	return NULL;
}

struct sonde_error *ordered_reader_next_arrived(struct ordered_reader *ordered,
						struct record *record, uint64_t *time_ns)
{
	for (;;) {
		order_finish(ordered->sorter.order);
		if (order_pop(ordered->sorter.order, record, time_ns))
			return NULL;
		record->bytes = NULL;
		if (ordered->is_exhausted || reader_is_starved(ordered->sorter.reader))
			return NULL;
		TRY(queue_one(ordered, record));
	}
}

static void free_digested(void *context UNUSED, void *batch)
{
	order_batch_free(&((struct digested_batch *)batch)->digests);
}

static struct sonde_error *take_plain(void *context, void *batch, bool *is_last)
{
	const struct digestion *digestion = context;

	*is_last = !reader_take_plain(digestion->reader,
				      order_batch_limit(digestion->digester->digest_bytes),
				      &((struct digested_batch *)batch)->records);
	return NULL;
}

static struct sonde_error *digest_records(void *context, void *taken, unsigned int worker)
{
	const struct digestion *digestion = context;
	const struct digester *digester = digestion->digester;
	struct digested_batch *batch = taken;

	batch->digests.digest_bytes = digester->digest_bytes;
	TRY(order_batch_start(&batch->digests));
	TRY(digester->digest(digester->context, worker, &digestion->decoder, batch->records,
			     &batch->digests));
	return order_batch_end_run(&batch->digests);
}

/* They go on up to a record that is not plain, which may change the meta. */
static struct sonde_error *start_digests(struct ordered_reader *ordered,
					 const struct digester *digester)
{
	static const struct stages stages = { sizeof(struct digested_batch), free_digested,
					      take_plain, digest_records };
	struct digestion *digestion = &ordered->digestion;

	ordered->plain_run = 0;
	digestion->reader = ordered->sorter.reader;
	digestion->digester = digester;
	TRY(trace_sample_decoder_update(&digestion->decoder, reader_meta(digestion->reader)));
	return stages_feed_new(&stages, ordered->jobs, digestion, &ordered->feed);
}

void ordered_reader_stop_digests(struct ordered_reader *ordered)
{
	stages_feed_free(TAKE(ordered->feed));
	ordered->digested = NULL;
}

static struct sonde_error *await_digests(struct ordered_reader *ordered)
{
	void *batch;

	TRY(stages_feed_next(ordered->feed, &batch));
	ordered->digested = batch;
	if (!batch)
		ordered_reader_stop_digests(ordered);
	return NULL;
}

static struct sonde_error *queue_piece(struct ordered_reader *ordered)
{
	struct sorter *sorter = &ordered->sorter;
	bool pushed;

	TRY_WRAP(order_push_piece(sorter->order, &ordered->digested->digests, &pushed), "%s",
		 reader_name(sorter->reader));
	if (!pushed)
		reader_release_taken(sorter->reader, &TAKE(ordered->digested)->records);
	return NULL;
}

struct sonde_error *ordered_reader_next_digests(struct ordered_reader *ordered,
						const struct digester *digester,
						struct order_digests *digests,
						struct record *record, uint64_t *time_ns)
{
	while (!order_pop_any(ordered->sorter.order, record, time_ns, digests)) {
		if (ordered->digested) {
			TRY(queue_piece(ordered));
		} else if (ordered->feed) {
			TRY(await_digests(ordered));
		} else if (ordered->is_exhausted) {
			record->bytes = NULL;
			break;
		} else if (ordered->plain_run >= DIGESTED_RUN_RECORDS) {
			TRY(start_digests(ordered, digester));
		} else {
			TRY(queue_one(ordered, record));
		}
	}
	return NULL;
}

/* In pipe mode the description of a recording is its first records, as are sonde's facts. */
static struct sonde_error *queue_description(struct ordered_reader *ordered)
{
	struct record record;

	do
		TRY(queue_one(ordered, &record));
	while (record.bytes && record.type >= RECORD_FIRST_USER_TYPE &&
	       record.type != RECORD_FINISHED_ROUND && record.type != RECORD_AUXTRACE);
	return NULL;
}

struct sonde_error *ordered_reader_new(struct reader *reader, unsigned int jobs,
				       struct ordered_reader **result)
{
	CLEANUP(ordered_reader_freep)
	struct ordered_reader *ordered = calloc_apart(sizeof(*ordered));

	if (!ordered)
		return error_no_memory();
	ordered->jobs = parallel_jobs(jobs);
	ordered->sorter.reader = reader;
	TRY(order_new(reader_meta(reader), &ordered->sorter.order));
	TRY(queue_description(ordered));
	*result = TAKE(ordered);
	return NULL;
}

void ordered_reader_free(struct ordered_reader *ordered)
{
	if (!ordered)
		return;
	await_sorter(ordered);
	ordered_reader_stop_digests(ordered);
	trace_sample_decoder_free(&ordered->digestion.decoder);
	record_batch_free(&ordered->batch);
	record_batch_free(&ordered->sorter.batch);
	order_free(ordered->sorter.order);
	free(ordered);
}

bool ordered_reader_is_exhausted(const struct ordered_reader *ordered)
{
	return ordered->is_exhausted;
}

uint64_t ordered_reader_late_count(struct ordered_reader *ordered)
{
	await_sorter(ordered);
	return order_late_count(ordered->sorter.order);
}
