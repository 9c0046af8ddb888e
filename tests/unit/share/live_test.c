/* The per-thread reader's fast path, with registers and a clock that the test sets. */
#include "count/register.h"
#include "support/unit.h"

static struct {
	uint64_t value, ticks;
	/* Stands for a context switch just after the register has been read. */
	bool preempts;
} hardware;

static bool read_injected(uint32_t index, uint64_t *value);

#define register_read read_injected
#define register_read_clock() hardware.ticks
#include "share/live.h"

#define REFUSED UINT64_MAX

enum {
	THREAD = 7,
	START = 1000,
	ROUNDS = 10000
};

static const unsigned int widths[] = { 32, 48, 64 };
static struct live live;
static struct share_seat seat;
static struct share_board board;

static bool read_injected(uint32_t index, uint64_t *value)
{
	*value = hardware.value;
	seat.sequence += hardware.preempts;
	return index;
}

static uint64_t mask_of(unsigned int width)
{
	return UINT64_MAX >> (64 - width);
}

/* One event, and a clock that ticks every 2.5 ns. */
static void prepare(unsigned int width, uint64_t base, uint64_t value)
{
	hardware = (typeof(hardware)){ .value = value, .ticks = 540 };
	board.heartbeat = 1;
	live = (struct live){ .user = THREAD,
			      .seat = &seat,
			      .board = &board,
			      .sequence = seat.sequence,
			      .mask = mask_of(width),
			      .ticks = 500,
			      .tick_multiplier = 5,
			      .tick_shift = 1,
			      .start_cpu_time_ns = 70,
			      .end = live.events + 1,
			      .events = { { 1, base, { START, 60, 50 } } } };
}

static uint64_t read_gain(void)
{
	struct sonde_reading reading;

	return live_read(&live, THREAD, &reading) ? reading.count - START : REFUSED;
}

static uint64_t gain_of(unsigned int width, uint64_t base, uint64_t value)
{
	prepare(width, base, value);
	return read_gain();
}

/* x86 keeps the value that it has written with its sign extended, and rdpmc gives 48 bits. */
TEST(the_upper_16_bits_of_a_48_bit_counter_stay_out)
{
	assert_int_equal(gain_of(48, 0xffff800000000001, 0x0000800000000065), 100);
	assert_int_equal(gain_of(48, 0x0000800000000001, 0xffff800000000065), 100);
	assert_int_equal(gain_of(48, 0xffff800000000001, 0x0000800500000001), 0x500000000);
}

TEST(a_register_may_wrap)
{
	assert_int_equal(gain_of(48, 0xfffffffffff0, 0x10), 0x20);
	assert_int_equal(gain_of(32, 0xfffffff0, 0x10), 0x20);
	/* Arm's cycle counter has 64 bits, and carries into the upper half. */
	assert_int_equal(gain_of(32, 0xfffffff0, 0x100000010), 0x20);
}

TEST(any_gain_below_half_the_range_is_exact)
{
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		unsigned int width = widths[round % ARRAY_SIZE(widths)];
		uint64_t base = unit_random(&seed), gain = unit_random(&seed) & mask_of(width - 1);
		uint64_t value =
			((base + gain) & mask_of(width)) | (unit_random(&seed) & ~mask_of(width));

		assert_int_equal(gain_of(width, base, value), gain);
	}
}

TEST(a_register_that_was_reloaded_or_hidden_is_not_believed)
{
	assert_int_equal(gain_of(48, 0xfffffffffff0, 0x800000000001), REFUSED);
	assert_int_equal(gain_of(32, 0xfffffff0, 0x80000001), REFUSED);
	assert_int_equal(gain_of(32, 0xfffffff0, 0), REFUSED);
}

TEST(times_follow_the_clock_and_are_kept_for_the_slow_path)
{
	struct sonde_reading expected[] = { { START + 1, 160, 150 }, { START, 160, 50 } };
	struct sonde_reading readings[2];

	prepare(48, 1, 2);
	/* The second event has lost its counter to another. */
	*live.end++ = (struct live_event){ .start = { START, 60, 50 } };
	assert_true(live_read(&live, THREAD, readings));
	assert_memory_equal(readings, expected, sizeof(expected));
	assert_int_equal(live.last_cpu_time_ns, 170);

	/* A read that fails leaves no trace. */
	hardware = (typeof(hardware)){ .value = 99, .ticks = 999, .preempts = true };
	assert_false(live_read(&live, THREAD, readings));
	live_stop(&live);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_memory_equal(&live.events[i].last, &expected[i], sizeof(*expected));
	assert_false(live_read(&live, THREAD, readings));
}

TEST(a_read_is_void_after_a_switch_a_dead_leader_or_too_long_a_time)
{
	prepare(48, 1, 2);
	hardware.preempts = true;
	assert_int_equal(read_gain(), REFUSED);

	prepare(48, 1, 2);
	board.heartbeat = FUTEX_OWNER_DIED;
	assert_int_equal(read_gain(), REFUSED);

	prepare(48, 1, 2);
	hardware.ticks = live.ticks + LIVE_TICK_LIMIT;
	assert_int_equal(read_gain(), REFUSED);
}

RUN_TESTS(cmocka_unit_test(the_upper_16_bits_of_a_48_bit_counter_stay_out),
	  cmocka_unit_test(a_register_may_wrap),
	  cmocka_unit_test(any_gain_below_half_the_range_is_exact),
	  cmocka_unit_test(a_register_that_was_reloaded_or_hidden_is_not_believed),
	  cmocka_unit_test(times_follow_the_clock_and_are_kept_for_the_slow_path),
	  cmocka_unit_test(a_read_is_void_after_a_switch_a_dead_leader_or_too_long_a_time))
