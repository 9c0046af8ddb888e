#include "support/unit.h"

#include "exporter/push/backoff.h"

TEST(waits_double_up_to_a_limit_and_are_spread_out)
{
	const uint64_t limits_ns[] = { 1000, 2000, 4000, 5000, 5000 };

	for (unsigned int failures = 0; failures < ARRAY_SIZE(limits_ns); failures++) {
		uint64_t limit_ns = limits_ns[failures], least_ns = UINT64_MAX, most_ns = 0;

		for (int i = 0; i < 1000; i++) {
			uint64_t wait_ns = backoff_ns(1000, 5000, failures);

			least_ns = MIN(least_ns, wait_ns);
			most_ns = MAX(most_ns, wait_ns);
		}
		assert_in_range(least_ns, limit_ns / 2, limit_ns * 6 / 10);
		assert_in_range(most_ns, limit_ns * 9 / 10, limit_ns);
	}
	assert_in_range(backoff_ns(1000, 5000, UINT32_MAX), 2500, 5000);
}

RUN_TESTS(cmocka_unit_test(waits_double_up_to_a_limit_and_are_spread_out))
