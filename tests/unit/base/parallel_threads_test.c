#include "support/unit.h"

#include "base/parallel.h"

static struct sonde_error *visit(void *context, size_t index, unsigned int worker UNUSED)
{
	((int *)context)[index]++;
	return index >= 500 ? error_new(SONDE_ERROR_OTHER, "task %zu", index) : NULL;
}

TEST(each_task_runs_once_and_the_first_failure_wins)
{
	int visits[1000] = { 0 };

	assert_fails(parallel_for(ARRAY_SIZE(visits), 8, visit, visits), SONDE_ERROR_OTHER,
		     "task 500");
	for (size_t i = 0; i <= 500; i++)
		assert_int_equal(visits[i], 1);
}

RUN_TESTS(cmocka_unit_test(each_task_runs_once_and_the_first_failure_wins))
