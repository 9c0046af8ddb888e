#include "perfdata/order.h"

struct held_record {
	struct record record;
	uint64_t bytes[];
};

struct heap_item {
	uint64_t time_ns;
	uint64_t position;
	struct held_record *held;
};

struct order {
	const struct meta *meta;
	struct order_clock clock;
	VEC(struct heap_item) heap;
	size_t held_bytes;
	uint64_t pushed;
	/* Nothing still to come is older than this. */
	uint64_t safe_ns;
	uint64_t last_round_newest_ns;
	uint64_t forced_out_ns;
	uint64_t late_count;
	struct held_record *popped;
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
	if (likely(origin.time_ns && origin.time_ns != UINT64_MAX)) {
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
	*order = calloc(1, sizeof(**order));
	if (!*order)
		return error_no_memory();
	(*order)->meta = meta;
	return NULL;
}

void order_free(struct order *order)
{
	if (!order)
		return;
	vec_for_each (item, &order->heap)
		free(item->held);
	vec_free(&order->heap);
	order_clock_free(&order->clock);
	free(order->popped);
	free(order);
}

static bool precedes(const struct heap_item *a, const struct heap_item *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->position < b->position;
}

/* Puts @item into the hole at @index, or as far above it as it belongs. */
static void sift_up(struct heap_item *heap, size_t index, struct heap_item item)
{
	for (; index && precedes(&item, &heap[(index - 1) / 2]); index = (index - 1) / 2)
		heap[index] = heap[(index - 1) / 2];
	heap[index] = item;
}

static void remove_first(struct order *order)
{
	struct heap_item *heap = order->heap.items;
	size_t count = --order->heap.count, hole = 0;

	/* The last item is nearly always the newest, so sink the hole first and compare after. */
	for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		heap[hole] = heap[child];
	}
	sift_up(heap, hole, heap[count]);
}

static size_t footprint(const struct record *record)
{
	return sizeof(struct heap_item) + sizeof(struct held_record) + record->size_bytes;
}

struct sonde_error *order_push(struct order *order, const struct record *record)
{
	struct heap_item item = { .position = order->pushed++ };

	if (record->type == RECORD_FINISHED_ROUND) {
		order->safe_ns = order->last_round_newest_ns;
		order->last_round_newest_ns = order->clock.newest_ns;
		return NULL;
	}

	TRY(order_clock_read(&order->clock, order->meta, record, &item.time_ns));
	TRY(vec_reserve(&order->heap, 1));
	item.held = malloc(sizeof(*item.held) + record->size_bytes);
	if (!item.held)
		return error_no_memory();
	item.held->record = *record;
	item.held->record.bytes = memcpy(item.held->bytes, record->bytes, record->size_bytes);

	sift_up(order->heap.items, order->heap.count++, item);
	order->held_bytes += footprint(record);
	order->late_count += item.time_ns && item.time_ns < order->forced_out_ns;
	return NULL;
}

void order_finish(struct order *order)
{
	order->safe_ns = UINT64_MAX;
}

bool order_pop(struct order *order, struct record *record, uint64_t *time_ns)
{
	if (!order->heap.count)
		return false;

	struct heap_item first = order->heap.items[0];
	if (first.time_ns > order->safe_ns) {
		if (order->held_bytes <= ORDER_LIMIT_BYTES)
			return false;
		order->forced_out_ns = MAX(order->forced_out_ns, first.time_ns);
	}

	remove_first(order);
	free(order->popped);
	order->popped = first.held;
	*record = first.held->record;
	*time_ns = first.time_ns;
	order->held_bytes -= footprint(record);
	return true;
}

uint64_t order_late_count(const struct order *order)
{
	return order->late_count;
}
