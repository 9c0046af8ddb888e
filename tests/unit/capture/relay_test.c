#include "support/unit.h"

#include <stdatomic.h>

#include "base/map.h"
#include "capture/relay.h"

enum {
	RING_COUNT = 2,
	/* Odd sizes then wrap around its end in every way. */
	SMALL_RING_BYTES = 1 << 16,
	/* More than one thread has room for. */
	LARGE_RING_BYTES = 1 << 24,
};

struct machine_model {
	struct sampler sampler;
	struct perf_event_mmap_page pages[RING_COUNT];
	uint64_t written[RING_COUNT], taken[RING_COUNT];
};

static void model_open(struct machine_model *model, size_t ring_bytes)
{
	*model = (struct machine_model){ 0 };
	for (int cpu = 0; cpu < RING_COUNT; cpu++) {
		struct ring ring = { &model->pages[cpu], calloc(1, ring_bytes), ring_bytes };

		assert_non_null(ring.data);
		assert_ok(vec_push(&model->sampler.rings, (struct cpu_ring){ ring }));
	}
}

static void model_close(struct machine_model *model)
{
	vec_for_each (cpu, &model->sampler.rings)
		free((void *)cpu->ring.data);
	vec_free(&model->sampler.rings);
}

static size_t words_of(uint64_t number)
{
	return 2 + hash_u64(number) % 300;
}

/* As the kernel does, until the ring is full. Each word of a record is the record's number. */
static void fill_ring(struct machine_model *model, int cpu)
{
	const struct ring *ring = &model->sampler.rings.items[cpu].ring;
	uint64_t *words = (uint64_t *)ring->data, head = ring_written(ring);

	for (uint64_t *number = &model->written[cpu];; ++*number) {
		struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, 8 * words_of(*number) };

		if (head + header.size - ring_released(ring) > ring->size_bytes)
			return;
		memcpy(&words[head % ring->size_bytes / 8], &header, sizeof(header));
		for (size_t offset = 8; offset < header.size; offset += 8)
			words[(head + offset) % ring->size_bytes / 8] = *number;
		head += header.size;
		__atomic_store_n(&ring->control->data_head, head, __ATOMIC_RELEASE);
	}
}

/* Every so often a thread is held up in the middle of a record, as among thousands of others. */
static struct sonde_error *copy_slowly(void *context UNUSED, const struct record *record,
				       struct buffer *copy)
{
	static atomic_uint count;

	if (++count % 50 == 0)
		usleep(25000);
	buffer_append(copy, record->bytes, record->size_bytes);
	return NULL;
}

static struct sonde_error *copy_at_once(void *context UNUSED, const struct record *record,
					struct buffer *copy)
{
	buffer_append(copy, record->bytes, record->size_bytes);
	return NULL;
}

static struct sonde_error *check_record(void *context, struct cpu_ring *cpu,
					const struct record *record, struct buffer *out UNUSED)
{
	struct machine_model *model = context;
	uint64_t number = model->taken[cpu - model->sampler.rings.items]++;
	const uint64_t *words = (const uint64_t *)record->bytes;

	assert_int_equal(record->size_bytes, 8 * words_of(number));
	for (size_t i = 1; i < words_of(number); i++)
		assert_int_equal(words[i], number);
	return NULL;
}

static void take_all(struct machine_model *model, struct relay *relay)
{
	assert_ok(relay_take(relay, check_record, NULL));
	assert_memory_equal(model->taken, model->written, sizeof(model->taken));
}

TEST(threads_that_stall_lose_and_repeat_nothing)
{
	struct machine_model model;
	struct relay *relay;

	model_open(&model, SMALL_RING_BYTES);
	assert_ok(relay_start(&model.sampler, copy_slowly, &model, &relay));
	for (int round = 1; round <= 3; round++) {
		/* Several ringfuls can get through only by the relay's own threads. */
		while (model.pages[RING_COUNT - 1].data_head < round * 4ULL * SMALL_RING_BYTES) {
			for (int cpu = 0; cpu < RING_COUNT; cpu++)
				fill_ring(&model, cpu);
			usleep(1000);
		}
		take_all(&model, relay);
	}
	relay_stop(relay);
	take_all(&model, relay);
	relay_free(relay);
	model_close(&model);
}

TEST(a_ring_larger_than_a_lane_is_taken_whole)
{
	struct machine_model model;
	struct relay *relay;

	model_open(&model, LARGE_RING_BYTES);
	assert_ok(relay_start(&model.sampler, copy_at_once, &model, &relay));
	relay_stop(relay);
	fill_ring(&model, 0);
	take_all(&model, relay);
	relay_free(relay);
	model_close(&model);
}

RUN_TESTS(cmocka_unit_test(threads_that_stall_lose_and_repeat_nothing),
	  cmocka_unit_test(a_ring_larger_than_a_lane_is_taken_whole))
