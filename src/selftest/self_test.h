/*
 * Loops whose counts and addresses are known, run through each way of measuring that this machine
 * offers. They take sonde's own paths, so a failure may be the CPU's, the kernel's or sonde's.
 */
#pragma once

#include "perfdata/meta.h"
#include "remote/target.h"

enum self_test_verdict {
	VERDICT_PASS,
	VERDICT_FAIL,
	/* The machine lacks it, or this user may not use it. */
	VERDICT_ABSENT,
};

struct finding {
	/* For programs, and stable. */
	const char *id;
	const char *title;
	enum self_test_verdict verdict;
	/* The figures, or why there are none. */
	char detail[256];
};

/* A zeroed one is empty and ready. */
struct self_test {
	/* Describes the machine. It has no events. */
	struct meta machine;
	VEC(struct finding) findings;
};

/* @target is this machine. Call it before any thread is started. */
MUST_CHECK struct sonde_error *self_test_run(const struct target *target, struct self_test *test);

bool self_test_has_failed(const struct self_test *test);

/* An error if every check was absent. */
MUST_CHECK struct sonde_error *self_test_require_result(const struct self_test *test);

void self_test_free(struct self_test *test);
