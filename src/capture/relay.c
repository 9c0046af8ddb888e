#include "capture/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "os/scheduling.h"

#define TURN_NS (10 * NS_PER_MS)

enum {
	THREAD_COUNT = 32,
	/* Once every lane is full the rings overflow instead, which the kernel counts. */
	LANE_BYTES = 4 << 20,
	ALL_LANES_BYTES = (THREAD_COUNT + 1) * LANE_BYTES,
};

/* One thread's room for its copies. It starts afresh whenever all of them have been taken. */
struct relay_lane {
	uint8_t *bytes;
	size_t used_bytes;
	atomic_size_t untaken_count;
	struct buffer record;
};

/* One record, and the positions that it had in its ring. */
struct copy {
	struct copy *next;
	struct relay_lane *lane;
	struct cpu_ring *cpu;
	uint64_t start, end;
	uint64_t record[];
};

struct relay {
	struct sampler *sampler;
	relay_copier *copier;
	void *context;
	int stop_fd;
	pthread_t threads[THREAD_COUNT];
	size_t thread_count;
	atomic_uint next_place;
	atomic_bool has_started;
	/* The last is that of relay_take()'s caller. */
	struct relay_lane lanes[THREAD_COUNT + 1];

	/* The newest first. A record may be there twice. */
	_Atomic(struct copy *) copies;
};

static bool lane_has_room(struct relay_lane *lane)
{
	if (!lane->untaken_count)
		lane->used_bytes = 0;
	return LANE_BYTES - lane->used_bytes >= sizeof(struct copy) + RING_MAX_RECORD_BYTES;
}

static void publish(struct relay *relay, struct relay_lane *lane, struct cpu_ring *cpu,
		    uint64_t start, uint64_t end)
{
	struct copy *copy = (void *)(lane->bytes + lane->used_bytes);

	*copy = (struct copy){ relay->copies, lane, cpu, start, end };
	memcpy(copy->record, lane->record.bytes.items, lane->record.bytes.count);
	lane->used_bytes += sizeof(*copy) + ALIGN_UP(lane->record.bytes.count, sizeof(uint64_t));
	lane->untaken_count++;
	while (!atomic_compare_exchange_weak(&relay->copies, &copy->next, copy))
		continue;
}

static struct sonde_error *read_record(const struct relay *relay, const struct ring *ring,
				       uint64_t start, struct buffer *copy, uint64_t *end)
{
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
	struct perf_event_header header;
	const uint8_t *bytes = ring_read_at(ring, start, &header, scratch);
	struct record record = { header.type, header.misc, false, bytes, header.size };

	if (!bytes)
		return error_new(SONDE_ERROR_FORMAT, "a ring buffer holds a record with no size");
	*end = start + header.size;
	buffer_clear(copy);
	TRY(relay->copier(relay->context, &record, copy));
	return buffer_check(copy);
}

/* It is published before its space is released, so the list has no gap whoever stops where. */
static struct sonde_error *move_record(struct relay *relay, struct relay_lane *lane,
				       struct cpu_ring *cpu, uint64_t start)
{
	uint64_t end = start;
	struct sonde_error *error = read_record(relay, &cpu->ring, start, &lane->record, &end);

	/* If another thread has released it, the kernel may have written over it. */
	if (!ring_release(&cpu->ring, start, start)) {
		sonde_error_free(error);
		return NULL;
	}
	TRY(error);
	publish(relay, lane, cpu, start, end);
	ring_release(&cpu->ring, start, end);
	return NULL;
}

/* Up to @head, or until the lane is full. */
static struct sonde_error *move_records(struct relay *relay, struct relay_lane *lane,
					struct cpu_ring *cpu, uint64_t head)
{
	uint64_t start;

	while ((start = ring_released(&cpu->ring)) < head && lane_has_room(lane))
		TRY(move_record(relay, lane, cpu, start));
	return NULL;
}

static struct sonde_error *take_turn(struct relay *relay, struct relay_lane *lane)
{
	vec_for_each (cpu, &relay->sampler->rings)
		if (cpu->ring.control)
			TRY(move_records(relay, lane, cpu, ring_written(&cpu->ring)));
	return NULL;
}

/* False once the relay is stopped. */
static bool await_turn(const struct relay *relay, unsigned int place)
{
	const uint64_t cycle_ns = THREAD_COUNT * TURN_NS;
	struct pollfd stop = { relay->stop_fd, POLLIN };
	uint64_t left_ns = cycle_ns - (clock_monotonic_ns() + place * TURN_NS) % cycle_ns;

	return ppoll(&stop, 1, &(struct timespec){ .tv_nsec = (long)left_ns }, NULL) <= 0;
}

static void *take_turns(void *context)
{
	struct relay *relay = context;
	unsigned int place = relay->next_place++;

	if (!scheduling_make_realtime())
		scheduling_shorten_slice();
	/* A record that cannot be copied stays in its ring, and relay_take() reports why. */
	while (await_turn(relay, place))
		if (relay->has_started)
			error_discard(take_turn(relay, &relay->lanes[place]));
	return NULL;
}

/* A mapping of their own, because a page fault waits for whoever is changing its mapping. */
static struct sonde_error *make_lanes(struct relay *relay)
{
	uint8_t *bytes = mmap(NULL, ALL_LANES_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return error_no_memory();
	for (size_t i = 0; i < ARRAY_SIZE(relay->lanes); i++) {
		relay->lanes[i].bytes = bytes + i * LANE_BYTES;
		TRY(vec_resize(&relay->lanes[i].record.bytes, RING_MAX_RECORD_BYTES));
	}
	return NULL;
}

struct sonde_error *relay_start(struct sampler *sampler, relay_copier *copier, void *context,
				struct relay **result)
{
	CLEANUP(relay_freep) struct relay *relay = malloc(sizeof(*relay));

	if (!relay)
		return error_no_memory();
	*relay = (struct relay){ sampler, copier, context, eventfd(0, EFD_CLOEXEC) };
	if (relay->stop_fd < 0)
		return error_os(errno, "cannot make an eventfd");
	TRY(make_lanes(relay));

	scheduling_shorten_slice();
	for (; relay->thread_count < THREAD_COUNT; relay->thread_count++)
		TRY(thread_start_deaf(&relay->threads[relay->thread_count], take_turns, relay));
	/* No turn is taken before this, so that a failure loses nothing. */
	relay->has_started = true;
	*result = TAKE(relay);
	return NULL;
}

static struct copy *take_oldest_first(struct relay *relay)
{
	struct copy *oldest = NULL, *next;

	for (struct copy *copy = atomic_exchange(&relay->copies, NULL); copy; copy = next) {
		next = copy->next;
		copy->next = oldest;
		oldest = copy;
	}
	return oldest;
}

static struct sonde_error *hand_over(struct relay *relay, relay_taker *take, struct buffer *out)
{
	for (struct copy *copy = take_oldest_first(relay), *next; copy; copy = next) {
		struct record record = record_from_header((const void *)copy->record);

		/* A second copy comes after the first. */
		if (copy->start == copy->cpu->ring.tail) {
			copy->cpu->ring.tail = copy->end;
			TRY(take(relay->context, copy->cpu, &record, out));
		}
		next = copy->next;
		copy->lane->untaken_count--;
	}
	return NULL;
}

struct sonde_error *relay_take(struct relay *relay, relay_taker *take, struct buffer *out)
{
	vec_for_each (cpu, &relay->sampler->rings) {
		uint64_t head = cpu->ring.control ? ring_written(&cpu->ring) : 0;

		while (cpu->ring.tail < head) {
			TRY(move_records(relay, &relay->lanes[THREAD_COUNT], cpu, head));
			TRY(hand_over(relay, take, out));
		}
	}
	return NULL;
}

void relay_stop(struct relay *relay)
{
	eventfd_write(relay->stop_fd, 1);
	while (relay->thread_count)
		pthread_join(relay->threads[--relay->thread_count], NULL);
}

void relay_free(struct relay *relay)
{
	relay_stop(relay);
	closep(&relay->stop_fd);
	if (relay->lanes[0].bytes)
		munmap(relay->lanes[0].bytes, ALL_LANES_BYTES);
	for (size_t i = 0; i < ARRAY_SIZE(relay->lanes); i++)
		buffer_free(&relay->lanes[i].record);
	free(relay);
}
