#include "selftest/self_test.h"

#include "capture/describe.h"
#include "selftest/checks.h"

static const struct {
	const char *id;
	const char *title;
	self_check *run;
	bool needs_counter;
} checks[] = {
	{ "software_counting", "Software counting", check_software_counting },
	{ "clock_sampling", "Clock sampling", check_clock_sampling },
	{ "counting", "Counting", check_counting, true },
	{ "multiplexing", "Multiplexing", check_multiplexing, true },
	{ "register_reads", "Register reads", check_register_reads, true },
	{ "overflow_sampling", "Overflow sampling", check_overflow_sampling, true },
	{ "precise_events", "Precise events", check_precise_events, true },
	{ "branch_stacks", "Branch stacks", check_branch_stacks, true },
	{ "memory_samples", "Memory samples", check_memory_samples, true },
	{ "intel_pt", "Intel PT", check_intel_pt },
	{ "topdown", "Top-down", check_topdown, true },
};

static void take_error(struct finding *finding, struct sonde_error *error)
{
	const char *message = sonde_error_message(error);
	enum sonde_error_code code = sonde_error_code(error);

	finding_judge(finding, false, "%.*s", (int)strcspn(message, "\n"), message);
	if (code == SONDE_ERROR_UNSUPPORTED || code == SONDE_ERROR_PERMISSION)
		finding->verdict = VERDICT_ABSENT;
	sonde_error_free(error);
}

struct sonde_error *self_test_run(const struct target *target, struct self_test *test)
{
	TRY(describe_machine(&target->machine, &test->machine));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct finding finding = { checks[i].id, checks[i].title };
		struct sonde_error *error = checks[i].run(target, &finding);

		if (!error && finding.verdict == VERDICT_FAIL && checks[i].needs_counter)
			error = counter_require_free();
		if (error)
			take_error(&finding, error);
		TRY(vec_push(&test->findings, finding));
	}
	return NULL;
}

bool self_test_has_failed(const struct self_test *test)
{
	vec_for_each (finding, &test->findings)
		if (finding->verdict == VERDICT_FAIL)
			return true;
	return false;
}

struct sonde_error *self_test_require_result(const struct self_test *test)
{
	vec_for_each (finding, &test->findings)
		if (finding->verdict != VERDICT_ABSENT)
			return NULL;
	return error_new(
		SONDE_ERROR_PERMISSION,
		"nothing was tested, as this user may measure nothing here\nrun it as root, or after the command that 'sonde doctor' gives");
}

void self_test_free(struct self_test *test)
{
	meta_free(&test->machine);
	vec_free(&test->findings);
}
