/*
 * What is drained from one ring is in order already. Such a run is a linked list of records or an
 * array of digests, and only the runs are in a heap, so each costs a step or two of sorting however
 * many are held.
 */
#include "perfdata/order.h"

#include "base/parallel.h"

enum {
	BLOCK_BYTES = 256 << 10,
	PREFETCH_FROM_BYTES = 512,
	PREFETCH_TO_BYTES = 704,
};

/* Records leave in about the order in which they came, so they are allocated and freed in bulk. */
struct order_block {
	/* Its records or runs of digests, and the queue while it is filling the block. */
	size_t users;
	size_t size_bytes;
	size_t used_bytes;
	bool has_digests;
	struct order_block *next_spare;
	uint64_t space[];
};

struct order_item {
	uint64_t time_ns;
	/* In its run. */
	struct order_item *next;
	struct order_block *block;
	/* Its bytes follow. */
	struct record record;
};

/* Of a batch: a run of digests or, if @first is null, a record. */
struct order_piece {
	const char *first, *end;
	struct record record;
};

struct run {
	/* That of its first record or digest. */
	uint64_t time_ns;
	/* Counts the runs, and so keeps records of one time in the order in which they came. */
	uint64_t serial;
	union {
		struct order_item *first;
		struct order_block *digest_block;
	};
	/* Its digests' place in that block. Both are 0 in a run of records. */
	uint32_t start_bytes, end_bytes;
};

struct order {
	const struct meta *meta;
	struct order_clock clock;
	VEC(struct run) heap;
	/* The end of the latest run, unless that has left. */
	struct order_item *last;
	/* Where records are copied to, and the block of the latest batch. */
	struct order_block *filling, *receiving;
	size_t held_bytes, digest_bytes;
	uint64_t run_count;
	/* Nothing still to come is older than this. */
	uint64_t safe_ns;
	uint64_t last_round_newest_ns;
	uint64_t forced_out_ns;
	uint64_t late_count;
	/* Holds what left last. */
	struct order_block *popped;
	/* For batches. The allocator would give blocks that change threads back to the kernel. */
	struct order_block *spares;
};

static bool describes_process(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
	       type == PERF_RECORD_FORK;
}

struct sonde_error *order_clock_read(struct order_clock *clock, const struct meta *meta,
				     const struct record *record, uint64_t *time_ns)
{
	struct origin origin;

	TRY(record_decode_origin(meta, record, &origin));
	if (likely(record_time_is_real(origin.time_ns))) {
		clock->newest_ns = MAX(clock->newest_ns, origin.time_ns);
		*time_ns = origin.time_ns;
		return NULL;
	}

	if (describes_process(record->type) && !clock->follows_file) {
		struct cursor body = record_body(record);
		struct described_map_entry *first;
		bool added;

		TRY(described_map_insert(&clock->described, cursor_u32(&body), &first, &added));
		if (added)
			first->value = clock->newest_ns;
		clock->follows_file = first->value != clock->newest_ns;
	}

	bool stays_in_place = clock->follows_file || record->type == PERF_RECORD_SAMPLE;
	*time_ns = stays_in_place && record->type < RECORD_FIRST_USER_TYPE ? clock->newest_ns : 0;
	return NULL;
}

void order_clock_free(struct order_clock *clock)
{
	described_map_free(&clock->described);
}

struct sonde_error *order_new(const struct meta *meta, struct order **order)
{
	*order = calloc_apart(sizeof(**order));
	if (!*order)
		return error_no_memory();
	(*order)->meta = meta;
	return NULL;
}

static void release_block(struct order *order, struct order_block *block)
{
	if (!block || --block->users)
		return;
	order->held_bytes -= block->size_bytes;
	if (block->has_digests) {
		block->next_spare = order->spares;
		order->spares = block;
	} else {
		free(block);
	}
}

static struct order_block *take_spare(struct order *order)
{
	struct order_block *block = order->spares;

	if (block)
		order->spares = block->next_spare;
	return block;
}

static void release_run(struct order *order, const struct run *run)
{
	if (run->end_bytes) {
		release_block(order, run->digest_block);
		return;
	}
	for (const struct order_item *item = run->first; item;) {
		struct order_block *block = item->block;

		item = item->next;
		release_block(order, block);
	}
}

void order_free(struct order *order)
{
	if (!order)
		return;
	vec_for_each (run, &order->heap)
		release_run(order, run);
	release_block(order, order->popped);
	release_block(order, order->filling);
	release_block(order, order->receiving);
	while (order->spares)
		free(take_spare(order));
	vec_free(&order->heap);
	order_clock_free(&order->clock);
	free(order);
}

static bool precedes(const struct run *a, const struct run *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

static void add_run(struct order *order, struct run run)
{
	struct run *heap = order->heap.items;
	size_t hole = order->heap.count++;

	for (; hole && precedes(&run, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = run;
}

static void replace_first_run(struct order *order, struct run run)
{
	struct run *heap = order->heap.items;
	size_t count = order->heap.count, hole = 0;

	for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (precedes(&run, &heap[child]))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = run;
}

static struct order_item *allocate_record(struct order *order, size_t record_bytes)
{
	size_t size_bytes = ALIGN_UP(sizeof(struct order_item) + record_bytes, sizeof(uint64_t));
	struct order_block *block = order->filling;

	if (!block || block->size_bytes - block->used_bytes < size_bytes) {
		size_t block_bytes = MAX(size_bytes, (size_t)BLOCK_BYTES);

		block = malloc(sizeof(*block) + block_bytes);
		if (!block)
			return NULL;
		*block = (struct order_block){ .users = 1, .size_bytes = block_bytes };
		order->held_bytes += block_bytes;
		release_block(order, order->filling);
		order->filling = block;
	}

	struct order_item *held = (void *)&block->space[block->used_bytes / sizeof(uint64_t)];
	held->block = block;
	block->used_bytes += size_bytes;
	block->users++;
	return held;
}

struct sonde_error *order_push(struct order *order, const struct record *record)
{
	uint64_t time_ns;

	if (record->type == RECORD_FINISHED_ROUND) {
		order->safe_ns = order->last_round_newest_ns;
		order->last_round_newest_ns = order->clock.newest_ns;
		return NULL;
	}

	TRY(order_clock_read(&order->clock, order->meta, record, &time_ns));
	TRY(vec_reserve(&order->heap, 1));
	struct order_item *held = allocate_record(order, record->size_bytes);
	if (!held)
		return error_no_memory();

	held->record = *record;
	held->record.bytes = memcpy(held + 1, record->bytes, record->size_bytes);
	held->time_ns = time_ns;
	held->next = NULL;

	if (order->last && order->last->time_ns <= time_ns)
		order->last->next = held;
	else
		add_run(order, (struct run){ time_ns, order->run_count++, .first = held });
	order->last = held;
	order->late_count += time_ns && time_ns < order->forced_out_ns;
	return NULL;
}

size_t order_batch_limit(size_t digest_bytes)
{
	return BLOCK_BYTES / digest_bytes;
}

struct sonde_error *order_batch_start(struct order_batch *batch)
{
	batch->block = batch->block ?: malloc(sizeof(*batch->block) + BLOCK_BYTES);
	if (!batch->block)
		return error_no_memory();
	*batch->block = (struct order_block){ .size_bytes = BLOCK_BYTES, .has_digests = true };
	batch->pieces.count = batch->pushed_count = 0;
	batch->run = batch->room = (char *)batch->block->space;
	return NULL;
}

void order_batch_free(struct order_batch *batch)
{
	vec_free(&batch->pieces);
	free(batch->block);
}

struct sonde_error *order_batch_end_run(struct order_batch *batch)
{
	if (batch->run != batch->room)
		TRY(vec_push(&batch->pieces, (struct order_piece){ batch->run, batch->room }));
	batch->run = batch->room;
	return NULL;
}

struct sonde_error *order_batch_add_record(struct order_batch *batch, struct record record)
{
	TRY(order_batch_end_run(batch));
	return vec_push(&batch->pieces, (struct order_piece){ .record = record });
}

static uint64_t time_of(const char *digest)
{
	return *(const uint64_t *)digest;
}

static struct sonde_error *push_digests(struct order *order, const struct order_piece *piece)
{
	struct order_block *block = order->receiving;
	const char *space = (const char *)block->space;

	TRY(vec_reserve(&order->heap, 1));
	block->users++;
	add_run(order,
		(struct run){ time_of(piece->first), order->run_count++, .digest_block = block,
			      piece->first - space, piece->end - space });
	order->last = NULL;
	order->clock.newest_ns =
		MAX(order->clock.newest_ns, time_of(piece->end - order->digest_bytes));
	for (const char *digest = piece->first;
	     digest < piece->end && time_of(digest) < order->forced_out_ns;
	     digest += order->digest_bytes)
		order->late_count++;
	return NULL;
}

struct sonde_error *order_push_piece(struct order *order, struct order_batch *batch, bool *pushed)
{
	/* The batch's block becomes the queue's, which holds on to it until the next one comes. */
	if (!batch->pushed_count) {
		release_block(order, order->receiving);
		order->receiving = batch->block;
		order->receiving->users = 1;
		order->held_bytes += order->receiving->size_bytes;
		order->digest_bytes = batch->digest_bytes;
		batch->block = take_spare(order);
	}
	*pushed = batch->pushed_count < batch->pieces.count;
	if (!*pushed)
		return NULL;

	const struct order_piece *piece = &batch->pieces.items[batch->pushed_count++];

	return piece->first ? push_digests(order, piece) : order_push(order, &piece->record);
}

void order_finish(struct order *order)
{
	order->safe_ns = UINT64_MAX;
}

static bool first_may_leave(struct order *order)
{
	release_block(order, TAKE(order->popped));
	if (!order->heap.count)
		return false;

	uint64_t time_ns = order->heap.items[0].time_ns;
	if (time_ns > order->safe_ns) {
		if (order->held_bytes <= ORDER_LIMIT_BYTES)
			return false;
		order->forced_out_ns = MAX(order->forced_out_ns, time_ns);
	}
	return true;
}

/* Each run is read at its own place, which is more than a CPU foresees by itself. */
PREFETCHER void prefetch_run(const void *place)
{
	for (size_t ahead = PREFETCH_FROM_BYTES; ahead < PREFETCH_TO_BYTES;
	     ahead += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)place + ahead);
}

static void pop_record(struct order *order, struct record *record, uint64_t *time_ns)
{
	const struct run *run = order->heap.items;
	const struct order_item *held = run->first;

	prefetch_run(held);
	*record = held->record;
	*time_ns = held->time_ns;
	order->popped = held->block;
	if (held == order->last)
		order->last = NULL;
	if (held->next)
		replace_first_run(order, (struct run){ held->next->time_ns, run->serial,
						       .first = held->next });
	else
		replace_first_run(order, order->heap.items[--order->heap.count]);
}

/* The latest time up to which the first run may leave at once. The second is one of its children.
 */
static uint64_t first_run_limit(const struct order *order)
{
	const struct run *heap = order->heap.items;
	uint64_t limit_ns = MAX(order->safe_ns, heap[0].time_ns);

	for (size_t child = 1; child < MIN(order->heap.count, 3); child++)
		limit_ns =
			MIN(limit_ns, heap[child].time_ns - (heap[child].serial < heap[0].serial));
	return limit_ns;
}

/* The size of the digests at the start of @run that are not newer than @limit_ns. */
static size_t digest_bytes_until(const struct order *order, const struct run *run,
				 uint64_t limit_ns)
{
	const char *space = (const char *)run->digest_block->space;
	const char *first = space + run->start_bytes, *end = space + run->end_bytes, *next = first;

	if (time_of(end - order->digest_bytes) <= limit_ns)
		return end - first;
	do
		next += order->digest_bytes;
	while (time_of(next) <= limit_ns);
	return next - first;
}

static void pop_digests(struct order *order, struct order_digests *digests)
{
	struct run run = order->heap.items[0];
	const char *space = (const char *)run.digest_block->space;
	uint32_t size_bytes = digest_bytes_until(order, &run, first_run_limit(order));

	*digests = (struct order_digests){ space + run.start_bytes,
					   size_bytes / (uint32_t)order->digest_bytes };
	prefetch_run(digests->first);
	run.start_bytes += size_bytes;
	order->popped = run.digest_block;
	if (run.start_bytes < run.end_bytes) {
		run.digest_block->users++;
		run.time_ns = time_of(space + run.start_bytes);
	} else {
		run = order->heap.items[--order->heap.count];
	}
	replace_first_run(order, run);
}

FLATTEN bool order_pop(struct order *order, struct record *record, uint64_t *time_ns)
{
	if (!first_may_leave(order))
		return false;
	pop_record(order, record, time_ns);
	return true;
}

FLATTEN bool order_pop_any(struct order *order, struct record *record, uint64_t *time_ns,
			   struct order_digests *digests)
{
	digests->count = 0;
	if (!first_may_leave(order))
		return false;
	if (order->heap.items[0].end_bytes)
		pop_digests(order, digests);
	else
		pop_record(order, record, time_ns);
	return true;
}

uint64_t order_late_count(const struct order *order)
{
	return order->late_count;
}
