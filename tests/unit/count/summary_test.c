#include "count/summary.h"

#include "support/unit.h"

static uint64_t mean_elapsed_ns(uint64_t first_ns, uint64_t second_ns)
{
	CLEANUP(count_summary_free) struct count_summary summary = { 0 };
	const struct count_table runs[] = { { .elapsed_ns = first_ns },
					    { .elapsed_ns = second_ns } };

	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		assert_ok(count_summary_add_run(&summary, &runs[i], &(struct child_result){ 0 }));
	assert_ok(count_summary_finish(&summary));
	return summary.table.elapsed_ns;
}

TEST(the_mean_time_is_rounded)
{
	assert_int_equal(mean_elapsed_ns(3, 7), 5);
	assert_int_equal(mean_elapsed_ns(3, 8), 6);
}

TEST(a_device_may_claim_any_time)
{
	assert_int_equal(mean_elapsed_ns(UINT64_MAX, UINT64_MAX), UINT64_MAX);
	assert_int_equal(mean_elapsed_ns(UINT64_MAX, UINT64_MAX - 4), UINT64_MAX - 2);
}

RUN_TESTS(cmocka_unit_test(the_mean_time_is_rounded), cmocka_unit_test(a_device_may_claim_any_time))
