#include "capture/relay.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "os/scheduling.h"

#define TURN_NS (10 * NS_PER_MS)

enum {
	THREAD_COUNT = 32,
	/* Past this the rings overflow instead, which the kernel counts. */
	MAX_HELD_BYTES = 128 << 20,
};

/* One record, and the positions that it had in its ring. */
struct copy {
	struct copy *next;
	struct cpu_ring *cpu;
	uint64_t start, end;
	struct buffer record;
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

	/* The newest first. A record may be there twice. */
	_Atomic(struct copy *) copies;
	atomic_size_t held_bytes;
};

/* With all that follow it. */
static void copies_free(struct copy *copy)
{
	while (copy) {
		struct copy *next = copy->next;

		buffer_free(&copy->record);
		free(copy);
		copy = next;
	}
}
DEFINE_CLEANUP(struct copy, copies_free)

static void publish(struct relay *relay, struct copy *copy)
{
	relay->held_bytes += copy->record.bytes.count;
	copy->next = relay->copies;
	while (!atomic_compare_exchange_weak(&relay->copies, &copy->next, copy))
		continue;
}

static struct sonde_error *fill(const struct relay *relay, struct copy *copy)
{
	uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
	struct perf_event_header header;
	const uint8_t *bytes = ring_read_at(&copy->cpu->ring, copy->start, &header, scratch);
	struct record record = { header.type, header.misc, false, bytes, header.size };

	if (!bytes)
		return error_new(SONDE_ERROR_FORMAT, "a ring buffer holds a record with no size");
	copy->end = copy->start + header.size;
	TRY(relay->copier(relay->context, &record, &copy->record));
	return buffer_check(&copy->record);
}

/* It is published before its space is released, so the list has no gap whoever stops where. */
static struct sonde_error *move_record(struct relay *relay, struct cpu_ring *cpu, uint64_t start)
{
	CLEANUP(copies_freep) struct copy *copy = malloc(sizeof(*copy));

	if (!copy)
		return error_no_memory();
	*copy = (struct copy){ .cpu = cpu, .start = start };

	struct sonde_error *error = fill(relay, copy);
	uint64_t end = copy->end;

	/* If another thread has released it, the kernel may have written over it. */
	if (!ring_release(&cpu->ring, start, start)) {
		sonde_error_free(error);
		return NULL;
	}
	TRY(error);
	publish(relay, TAKE(copy));
	ring_release(&cpu->ring, start, end);
	return NULL;
}

static struct sonde_error *take_turn(struct relay *relay, size_t max_held_bytes)
{
	vec_for_each (cpu, &relay->sampler->rings) {
		if (!cpu->ring.control)
			continue;

		uint64_t head = ring_written(&cpu->ring), start;

		while ((start = ring_released(&cpu->ring)) < head &&
		       relay->held_bytes < max_held_bytes)
			TRY(move_record(relay, cpu, start));
	}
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
			error_discard(take_turn(relay, MAX_HELD_BYTES));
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
		relay->held_bytes -= copy->record.bytes.count;
	}
	return oldest;
}

struct sonde_error *relay_take(struct relay *relay, relay_taker *take, struct buffer *out)
{
	TRY(take_turn(relay, SIZE_MAX));

	CLEANUP(copies_freep) struct copy *copies = take_oldest_first(relay);

	for (const struct copy *copy = copies; copy; copy = copy->next) {
		struct record record = record_from_header((const void *)copy->record.bytes.items);

		/* A second copy comes after the first. */
		if (copy->start != copy->cpu->ring.tail)
			continue;
		copy->cpu->ring.tail = copy->end;
		TRY(take(relay->context, copy->cpu, &record, out));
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
	copies_free(relay->copies);
	free(relay);
}
