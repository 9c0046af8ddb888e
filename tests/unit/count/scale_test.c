/* The arithmetic of scaling, on seeded random numbers, against the compiler's 128-bit integers. */
#include "count/scale.h"

#include "count/register.h"
#include "count/self.h"
#include "support/unit.h"

enum {
	ROUNDS = 100000
};

/* Every magnitude is as likely as any other, and so are the numbers next to a power of two. */
static uint64_t any_number(uint64_t *seed)
{
	unsigned int shift = unit_random(seed) % 64;

	if (unit_random(seed) % 4 == 0)
		return (UINT64_MAX >> shift) - 1 + unit_random(seed) % 3;
	return unit_random(seed) >> shift;
}

static uint64_t true_ratio(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return MIN((unsigned __int128)value * numerator / denominator,
		   (unsigned __int128)UINT64_MAX);
}

TEST(a_ratio_is_exact_or_saturated)
{
	uint64_t seed = 1;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t value = any_number(&seed), numerator = any_number(&seed);
		uint64_t denominator = any_number(&seed) ?: 1;

		assert_int_equal(scale_ratio(value, numerator, denominator),
				 true_ratio(value, numerator, denominator));
	}
}

TEST(an_interval_is_scaled_only_if_it_ran_for_a_part_of_its_time)
{
	uint64_t seed = 2;

	for (int round = 0; round < ROUNDS; round++) {
		struct sonde_reading interval = { any_number(&seed), any_number(&seed),
						  any_number(&seed) };
		struct sonde_count count = scale_interval(interval);
		bool shared = interval.running_ns && interval.running_ns < interval.enabled_ns;

		assert_int_equal(count.raw, interval.count);
		assert_int_equal(count.value,
				 shared ? true_ratio(interval.count, interval.enabled_ns,
						     interval.running_ns)
					: interval.count);
		assert_int_equal(count.unestimated_ns,
				 interval.running_ns ? 0 : interval.enabled_ns);
		assert_true(count_running_share(&count) <= 1);
	}
}

TEST(a_total_never_falls_whatever_is_read)
{
	uint64_t seed = 3;

	for (int round = 0; round < ROUNDS / 20; round++) {
		struct sonde_reading last = { 0 };
		struct sonde_count total = { 0 };
		uint64_t highest = 0;

		for (int step = 0; step < 20; step++) {
			struct sonde_reading now = { any_number(&seed), any_number(&seed),
						     any_number(&seed) };
			uint64_t before = total.value;

			count_add(&total, scale_interval(reading_advance(&last, now)));
			highest = MAX(highest, now.count);
			assert_true(total.value >= before && total.value >= total.raw);
			assert_int_equal(total.raw, highest);
		}
	}
}

TEST(a_steady_rate_is_recovered_from_any_turns)
{
	uint64_t seed = 4;

	for (int round = 0; round < ROUNDS / 20; round++) {
		uint64_t per_ns = unit_random(&seed) % 1000;
		struct sonde_reading now = { 0 }, last = { 0 };
		struct sonde_count total = { 0 };

		for (int step = 0; step < 20; step++) {
			uint64_t enabled_ns = 1 + unit_random(&seed) % (3600 * NS_PER_SECOND);
			uint64_t running_ns = 1 + unit_random(&seed) % enabled_ns;

			reading_add(&now, (struct sonde_reading){ per_ns * running_ns, enabled_ns,
								  running_ns });
			count_add(&total, scale_interval(reading_advance(&last, now)));
		}
		assert_int_equal(total.value, per_ns * now.enabled_ns);
	}
}

TEST(core_types_that_fill_the_time_are_not_scaled)
{
	uint64_t seed = 5;

	for (int round = 0; round < ROUNDS; round++) {
		struct sonde_reading types[3];
		uint64_t enabled_ns = 0;

		for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
			types[i] = (struct sonde_reading){ any_number(&seed), 0,
							   any_number(&seed) / 4 };
			enabled_ns += types[i].running_ns;
		}
		for (size_t i = 0; i < ARRAY_SIZE(types); i++)
			types[i].enabled_ns = enabled_ns;
		scale_share_core_types(types, ARRAY_SIZE(types));
		for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
			assert_int_equal(types[i].enabled_ns, types[i].running_ns);
			assert_int_equal(scale_interval(types[i]).value, types[i].count);
		}
	}
}

/* The kernel's offset is the total so far, less the negative number that the register starts at. */
TEST(a_register_is_masked_to_its_width_and_continues_across_the_wrap)
{
	static const unsigned int widths[] = { 32, 40, 48, 64 };
	uint64_t seed = 6;

	for (int round = 0; round < ROUNDS; round++) {
		unsigned int width = widths[round % ARRAY_SIZE(widths)];
		uint64_t mask = UINT64_MAX >> (64 - width);
		uint64_t total = unit_random(&seed) / 2, left = unit_random(&seed) & mask / 2;
		uint64_t since = unit_random(&seed) & mask / 2;
		uint64_t value = ((since - left) & mask) | (unit_random(&seed) & ~mask);
		struct perf_event_mmap_page page = { .offset = (int64_t)(total + left),
						     .pmc_width = width };

		assert_int_equal(counter_page_reading(&page, value, 0).count, total + since);
	}
}

TEST(clock_ticks_become_time_without_overflow)
{
	uint64_t seed = 7;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t ticks = any_number(&seed);
		struct perf_event_mmap_page page = { .pmc_width = 48,
						     .time_enabled = 500,
						     .time_running = 200 };

		page.time_mult = unit_random(&seed);
		page.time_shift = unit_random(&seed) % 32;
		page.time_offset = 70 - (uint64_t)((unsigned __int128)ticks * page.time_mult >>
						   page.time_shift);

		struct sonde_reading reading = counter_page_reading(&page, 0, ticks);
		assert_int_equal(reading.enabled_ns, 570);
		assert_int_equal(reading.running_ns, 270);
	}
}

static void the_top_down_register_is_left_to_the_kernel(void **state UNUSED)
{
	static const uint64_t configs[] = { 0x0400, 0x8000, 0x8300, 0x8700 };
	struct event event = { .attr = { .type = PERF_TYPE_RAW, .config = 0x80d0 } };

	assert_true(event_has_register(&event));
	for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
		event.attr.config = configs[i];
		assert_false(event_has_register(&event));
	}
}

RUN_TESTS(cmocka_unit_test(a_ratio_is_exact_or_saturated),
	  cmocka_unit_test(an_interval_is_scaled_only_if_it_ran_for_a_part_of_its_time),
	  cmocka_unit_test(a_total_never_falls_whatever_is_read),
	  cmocka_unit_test(a_steady_rate_is_recovered_from_any_turns),
	  cmocka_unit_test(core_types_that_fill_the_time_are_not_scaled),
	  cmocka_unit_test(a_register_is_masked_to_its_width_and_continues_across_the_wrap),
	  cmocka_unit_test(the_top_down_register_is_left_to_the_kernel),
	  cmocka_unit_test(clock_ticks_become_time_without_overflow))
