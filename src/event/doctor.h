/* What works on a machine, and the command that closes each gap. Nothing here changes anything. */
#pragma once

#include "os/rights.h"

enum check_status {
	CHECK_OK,
	/* It works, but not as well as it could. */
	CHECK_LIMITED,
	/* A setting or a privilege stands in the way. */
	CHECK_BLOCKED,
	/* The hardware or the kernel lacks it. */
	CHECK_ABSENT,
};

extern const char *const check_status_names[];

struct check {
	/* For programs, and stable: "kernel_symbols". */
	const char *id;
	const char *title;
	enum check_status status;
	const char *detail;
	/* A shell command. Null if nothing is wrong, or if no command can help. */
	const char *fix;
};

/* A zeroed one is empty and ready. */
struct diagnosis {
	struct rights rights;
	VEC(struct check) checks;
	struct arena arena;
};

MUST_CHECK struct sonde_error *doctor_examine(const struct machine *machine,
					      struct diagnosis *diagnosis);

void diagnosis_free(struct diagnosis *diagnosis);
