/* Choosing the rows that explain a change. */
#include "views/diff/diff.h"

#include "support/unit.h"

static void a_small_steady_change_does_not_hide_a_large_noisy_one(void **state UNUSED)
{
	struct diff_row ranked[] = { { .change = { { 100, 10 }, 120 } },
				     { .change = { { 9, 1 }, 7 } },
				     { .change = { { 5, 3 }, 4 } },
				     { .change = { { 2, 1 }, 0 } } };
	diff_row_vec rows = { .items = ranked, .count = ARRAY_SIZE(ranked) };

	diff_drop_noise(&rows);
	assert_int_equal(rows.count, 3);
	assert_true(ranked[0].change.cost[BEFORE] == 100);
	assert_true(ranked[1].change.cost[BEFORE] == 9);
	assert_true(ranked[2].change.cost[BEFORE] == 2);
}

RUN_TESTS(cmocka_unit_test(a_small_steady_change_does_not_hide_a_large_noisy_one))
