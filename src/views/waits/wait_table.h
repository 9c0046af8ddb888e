/* The waits for each lock, file or system call, with the places that waited. */
#pragma once

#include "views/profile/profile.h"
#include "views/waits/weighed_stacks.h"

struct wait_totals {
	uint64_t waits, total_ns, max_ns;
};

static inline void wait_totals_add(struct wait_totals *totals, uint64_t length_ns)
{
	totals->waits++;
	totals->total_ns += length_ns;
	totals->max_ns = MAX(totals->max_ns, length_ns);
}

struct wait_row {
	const char *name;
	struct wait_totals totals;
	/* Those among them that were too short to be seen, and are taken to be like their kind. */
	uint64_t borrowed_waits;
	/* Each ends in the name of its thread. Only a lock has releasers. */
	struct weighed_stacks sites, releasers;
};

/* A zeroed one is empty. The profile must outlive it. */
struct wait_table {
	/* LABEL_LOCK, LABEL_FILE or LABEL_SYSCALL. */
	const char *label;
	/* The longest total first. */
	VEC(struct wait_row) rows;
	/* Of all rows, and of the waits whose cause was not seen. */
	struct wait_totals all, unknown;
	struct intern_table names;
};

/* Whether the recording has waits that such a table could show by @label. */
bool wait_table_suits(const struct meta *meta, const char *label);

/* For a profile that has what whole_waits_require() asks, and @label. */
MUST_CHECK struct sonde_error *wait_table_build(const struct profile *profile, const char *label,
						struct wait_table *table);
void wait_table_free(struct wait_table *table);
