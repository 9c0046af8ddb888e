/* The first look at wall-clock time: by the user's function that ran or waited, and what for. */
#pragma once

#include "views/waits/wait_table.h"

/* Equal texts have equal addresses, and what does not apply is null. */
struct overview_key {
	const char *comm, *state, *function;
	const char *syscall;
	/* A lock that has a name, or a file. */
	const char *subject;
};

struct overview_row {
	struct overview_key key;
	/* Running time is in the total, and is no wait. */
	struct wait_totals totals;
	/* Some of its waits had no stack of their own. */
	bool is_estimate;
};

struct idle_group {
	const char *comm;
	uint64_t threads;
};

/* A zeroed one is empty. The profile must outlive it. */
struct overview {
	/* The longest first. */
	VEC(struct overview_row) rows;
	uint64_t total_ns;
	/* The threads that are left out, by name, with the most first. */
	VEC(struct idle_group) idle;
	uint64_t idle_threads, idle_ns;
};

/*
 * For a profile of wall-clock time that has what whole_waits_require() asks. Only with
 * @has_whole_threads can it tell that a thread did nothing but idle.
 */
MUST_CHECK struct sonde_error *overview_build(const struct profile *profile, bool has_whole_threads,
					      struct overview *overview);
void overview_free(struct overview *overview);
