/* What every unit test includes: cmocka, assertions on errors, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state UNUSED)

/* Defines main() from a list of cmocka_unit_test() entries. */
#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

__attribute__((noreturn)) void unit_fail(const char *message, const char *file, int line);
void unit_expect_error(struct sonde_error *error, enum sonde_error_code code, const char *part,
		       const char *file, int line);

#define assert_ok(expression)                                                          \
	do {                                                                           \
		struct sonde_error *asserted_ = (expression);                          \
		if (asserted_)                                                         \
			unit_fail(sonde_error_message(asserted_), __FILE__, __LINE__); \
	} while (0)

/* The expression fails with @code, and its message holds @part. */
#define assert_fails(expression, code, part) \
	unit_expect_error(expression, code, part, __FILE__, __LINE__)

/* The next number of the sequence that @seed started. */
uint64_t unit_random(uint64_t *seed);
