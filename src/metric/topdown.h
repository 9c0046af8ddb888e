/*
 * What top-down analysis concludes. From start to end:
 *
 *	TRY(metric_set_open(&set, machine, &(struct metric_request){ .topdown_levels = 1 },
 *&events));
 *	... count the events into a table ...
 *	TRY(topdown_evaluate(&set, &table, &shares));
 */
#pragma once

#include "metric/value.h"

/* Of the core type that had the most cycles, over all of a table's places. */
struct topdown_shares {
	/* Null unless the machine has other core types. */
	const char *core_type;
	/* The worst of level 1's. */
	enum metric_status status;
	/* By enum topdown_index. NaN for a node that the core lacks, or that has no value. */
	double percent[TOPDOWN_NODES];
	/* Near 100, unless the core can only count stalled cycles and has no retiring. */
	double level_1_sum;
};

MUST_CHECK struct sonde_error *topdown_evaluate(const struct metric_set *set,
						const struct count_table *table,
						struct topdown_shares *shares);

/* Appends one sentence on what limits the program, or on why that cannot be said. */
void topdown_explain(const struct topdown_shares *shares, struct buffer *sentence);

/* The node that limits the program. Null if the shares do not bear a conclusion. */
const struct topdown_node *topdown_bottleneck(const struct topdown_shares *shares);
