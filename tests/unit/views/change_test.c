/* The interval for runs that were made in pairs. */
#include "views/diff/change.h"

#include "support/unit.h"

static struct change compare(const double *before, const double *after, size_t count)
{
	double_vec runs[SIDES] = { { .items = (double *)before, .count = count },
				   { .items = (double *)after, .count = count } };
	struct change change;

	assert_ok(change_of_pairs(runs, 0.99, &change));
	return change;
}

/*
 * Winsorized, the differences are 9 9 9 10 10 10 10 11 11 11, whose squared deviations add up to 6.
 * Six are kept, and t is 4.032 for five degrees of freedom.
 */
TEST(a_disturbed_run_is_left_out)
{
	static const double before[] = { 100, 100, 100, 100, 100, 100, 100, 100, 100, 900 };
	static const double after[] = { 108, 109, 110, 110, 110, 110, 111, 112, 700, 110 };
	struct change change = compare(before, after, ARRAY_SIZE(before));

	assert_float_equal(change_percent(change), 10, 1e-4);
	assert_float_equal(change.noise, 4.032 * sqrt(6.0 / 6 / 5), 1e-3);
}

static double uniform(uint64_t *seed)
{
	return (double)(unit_random(seed) % 1000000) / 1000000;
}

/* The machine's speed drifts, each run varies, and one in ten is held up for long. */
TEST(the_interval_holds_the_truth_as_often_as_it_says)
{
	enum {
		TRIALS = 1000,
		PAIRS = 30
	};
	uint64_t seed = 1;
	int misses = 0, caught = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		double runs[SIDES][PAIRS], drift = 0;

		for (int pair = 0; pair < PAIRS; pair++) {
			drift += 10 * uniform(&seed) - 5;
			for (enum side side = 0; side < SIDES; side++)
				runs[side][pair] =
					100 + 10 * side + drift + 10 * uniform(&seed) +
					(uniform(&seed) < 0.1 ? 100 * uniform(&seed) : 0);
		}

		struct change change = compare(runs[BEFORE], runs[AFTER], PAIRS);

		misses += fabs(change_difference(change) - 10) > change.noise;
		caught += change_is_regression(change, 5);
	}
	assert_in_range(misses, 1, TRIALS / 50);
	assert_in_range(caught, TRIALS * 9 / 10, TRIALS);
}

RUN_TESTS(cmocka_unit_test(a_disturbed_run_is_left_out),
	  cmocka_unit_test(the_interval_holds_the_truth_as_often_as_it_says))
