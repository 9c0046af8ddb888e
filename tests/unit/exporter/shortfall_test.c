#include "support/unit.h"

#include <math.h>

#include "exporter/continuous/shortfall.h"

#define PERIOD_NS (NS_PER_SECOND / 19)
#define INTERVAL_NS (5 * NS_PER_SECOND)

enum {
	MINUTE = 12,
	HOUR = 60 * MINUTE
};

struct job {
	struct shortfall shortfall;
	unsigned short seed[3];
	uint64_t now_ns;
};

/* As shares of the CPU time. */
struct outcome {
	double total, not_sampled;
};

/* Its samples come at random, which is the worst case, and only the share @kept of them. */
static struct outcome run(struct job *job, int intervals, double cpus, double kept)
{
	double used_ns = cpus * INTERVAL_NS, sampled_ns = 0, made_up_ns = 0;

	for (int i = 0; i < intervals; i++, job->now_ns += INTERVAL_NS) {
		struct shortfall_interval interval = { job->now_ns, job->now_ns + INTERVAL_NS,
						       (int64_t)used_ns, .period_ns = PERIOD_NS };
		double left = used_ns * kept * 19 / NS_PER_SECOND;

		while ((left += log(1 - erand48(job->seed))) > 0)
			interval.sampled_ns += PERIOD_NS;
		sampled_ns += (double)interval.sampled_ns;
		made_up_ns += (double)shortfall_add(&job->shortfall, &interval);
	}
	return (struct outcome){ (sampled_ns + made_up_ns) / used_ns / intervals,
				 made_up_ns / used_ns / intervals };
}

TEST(chance_alone_adds_next_to_nothing)
{
	struct job job = { .seed = { 1 } };

	assert_true(run(&job, 500 * HOUR, 0.002, 1).not_sampled < 0.001);
	assert_true(run(&job, 100 * HOUR, 0.05, 1).not_sampled < 0.001);
	assert_true(run(&job, 20 * HOUR, 1, 1).not_sampled < 0.001);
}

TEST(a_lasting_shortfall_is_made_up)
{
	const struct {
		double cpus, kept, error;
	} cases[] = { { 1, 0.5, 0.002 },
		      { 1, 0, 0.002 },
		      { 1, 0.9, 0.01 },
		      { 16, 0.97, 0.005 },
		      { 0.02, 0.5, 0.06 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct job job = { .seed = { 2 } };

		assert_float_equal(run(&job, HOUR, cases[i].cpus, cases[i].kept).total, 1,
				   cases[i].error);
	}
}

TEST(a_bad_minute_shows_in_that_minute_and_no_later)
{
	struct job job = { .seed = { 3 } };

	run(&job, HOUR, 1, 1);
	assert_float_equal(run(&job, MINUTE, 1, 0.5).total, 1, 0.1);
	run(&job, 5 * MINUTE, 1, 1);
	assert_true(run(&job, 10 * MINUTE, 1, 1).not_sampled == 0);
}

TEST(slow_evidence_does_not_swell_one_minute)
{
	struct job job = { .seed = { 4 } };

	for (int i = 0; i < 120; i++)
		assert_true(run(&job, MINUTE, 1, 0.96).total < 1.12);
}

RUN_TESTS(cmocka_unit_test(chance_alone_adds_next_to_nothing),
	  cmocka_unit_test(a_lasting_shortfall_is_made_up),
	  cmocka_unit_test(a_bad_minute_shows_in_that_minute_and_no_later),
	  cmocka_unit_test(slow_evidence_does_not_swell_one_minute))
