/*
 * From raw readings, wherever they come from, to tables. Every counter is scaled by itself, for
 * each interval between two readings, before anything is added up.
 */
#pragma once

#include "count/layout.h"
#include "count/table.h"
#include "os/cpu_groups.h"

struct ledger {
	/* What the latest update added, and the sum of all updates. */
	struct count_table interval;
	struct count_table total;

	const struct count_layout *layout;
	unsigned int split;
	/* May be set before ledger_init(). A group's CPUs then share the row of its first. */
	const struct cpu_groups *cpu_groups;
	/* Likewise. Multiplexed counts then stay as they were read. */
	bool keeps_raw;
	VEC(struct sonde_reading) last;
	/* The events' indexes, ordered so that the siblings of each request are together. */
	u32_vec order;
	/* Room for the intervals of those siblings. */
	VEC(struct sonde_reading) siblings;
	bool is_previewing;
};

/* @ledger is zeroed, and @layout outlives it. @split has bits of enum count_split. */
MUST_CHECK struct sonde_error *ledger_init(struct ledger *ledger, const struct count_layout *layout,
					   unsigned int split);

void ledger_free(struct ledger *ledger);

/* @readings and @elapsed_ns are totals since counting began. */
MUST_CHECK struct sonde_error *
ledger_update(struct ledger *ledger, const struct sonde_reading *readings, uint64_t elapsed_ns);

/* Fills @interval with what an update would add, and leaves the interval open. */
MUST_CHECK struct sonde_error *ledger_preview(struct ledger *ledger,
					      const struct sonde_reading *readings);

/* Leaves out all that has happened since the last update. */
void ledger_skip(struct ledger *ledger, const struct sonde_reading *readings);
