/*
 * Puts records in time order, in bounded memory. Each CPU's ring is in order but the rings are
 * drained one after another; the recorder ends each pass over them with RECORD_FINISHED_ROUND, and
 * no later record is older than the newest one of the round before.
 */
#pragma once

#include "perfdata/record.h"

/* With no round markers, the oldest records are let go once this much is held. */
enum {
	ORDER_LIMIT_BYTES = 64 << 20
};

DEFINE_MAP(described_map, uint64_t, uint64_t, hash_u64, equal_u64)

/*
 * Gives each record the time by which it is ordered. Records that a recorder made up have none.
 * They count from the beginning, wherever they stand, until one describes a process a second time:
 * from then on only the file's order can say what held when. A zeroed clock is ready.
 */
struct order_clock {
	uint64_t newest_ns;
	/* For each process, @newest_ns as it was when the process was first described. */
	struct described_map described;
	bool follows_file;
};

MUST_CHECK struct sonde_error *order_clock_read(struct order_clock *clock, const struct meta *meta,
						const struct record *record, uint64_t *time_ns);
void order_clock_free(struct order_clock *clock);

struct order;

/* @meta must outlive the queue, and may gain events meanwhile. */
MUST_CHECK struct sonde_error *order_new(const struct meta *meta, struct order **order);
void order_free(struct order *order);
DEFINE_CLEANUP(struct order, order_free)

/* Copies the record. Round markers are consumed. */
MUST_CHECK struct sonde_error *order_push(struct order *order, const struct record *record);

/*
 * An analysis that needs little of each sample can have that taken out on other threads, and sort
 * only these digests. Each starts with its time, which is real, as a uint64_t. They are not copied,
 * and leave the queue as many at once as are in order.
 */
struct order_digests {
	const void *first;
	size_t count;
};

/*
 * Holds digests, and the records that stand between them, until it is pushed. Set @digest_bytes,
 * which is the same for all of a queue's batches, and leave the rest zeroed.
 */
struct order_batch {
	size_t digest_bytes;

	VEC(struct order_piece) pieces;
	size_t pushed_count;
	struct order_block *block;
	/* The digests that are in no piece yet. They ascend, up to @latest_ns. */
	char *run, *room;
	uint64_t latest_ns;
};

/* How many digests a batch has room for. */
size_t order_batch_limit(size_t digest_bytes);

/* For a batch that is new, or has been pushed. */
MUST_CHECK struct sonde_error *order_batch_start(struct order_batch *batch);
void order_batch_free(struct order_batch *batch);

/* Makes a piece of the latest digests. A batch is complete only after this. */
MUST_CHECK struct sonde_error *order_batch_end_run(struct order_batch *batch);

/* Counts in the digest that has been written at @batch->room. */
MUST_CHECK static inline struct sonde_error *order_batch_add_digest(struct order_batch *batch,
								    uint64_t time_ns)
{
	if (unlikely(time_ns < batch->latest_ns))
		TRY(order_batch_end_run(batch));
	/* The block was last read on another core. */
	__builtin_prefetch(batch->room + 16 * CACHE_LINE_BYTES, true);
	batch->latest_ns = time_ns;
	batch->room += batch->digest_bytes;
	return NULL;
}

/* Its bytes must last until it is pushed. */
MUST_CHECK struct sonde_error *order_batch_add_record(struct order_batch *batch,
						      struct record record);

/* Pushes the batch's next record, or run of digests. @pushed is false once there is none. */
MUST_CHECK struct sonde_error *order_push_piece(struct order *order, struct order_batch *batch,
						bool *pushed);

/* No more records will come, so all that is held can leave. */
void order_finish(struct order *order);

/*
 * Yields the next record that nothing can precede any more, and the time by which it was ordered,
 * or returns false. The record is valid until the next pop.
 */
bool order_pop(struct order *order, struct record *record, uint64_t *time_ns);

/* For a queue that may hold digests. Unless it yields some, @digests has a count of 0. */
bool order_pop_any(struct order *order, struct record *record, uint64_t *time_ns,
		   struct order_digests *digests);

/* How many records came after newer ones had been let go for lack of room. */
uint64_t order_late_count(const struct order *order);
