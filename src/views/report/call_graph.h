/*
 * The tree of calls under one row of a report. It is grown a level at a time from the row's sites,
 * so a branch that is too light to show costs nothing.
 */
#pragma once

#include "views/report/rows.h"

/* Named as perf names them, after what comes first. */
enum graph_order {
	GRAPH_NONE,
	/* Downwards: what a row calls, or if its sites are leaves, the whole way down to them. */
	GRAPH_CALLER,
	/* Upwards from the row, through its callers. */
	GRAPH_CALLEE
};

struct graph_options {
	enum graph_order order;
	/* Branches with a smaller share of the event are left out. */
	double min_percent;
};

struct graph_step {
	uint32_t function;
	uint32_t depth;
	struct profile_weight weight;
	/* All of its frames are inlined copies. */
	bool inlined;
	/* Among the siblings that are kept. */
	bool is_first;
	bool is_last;
};

/* A zeroed one is ready. It can be filled again and again, for rows of the same table. */
struct call_graph {
	/* Depth first, and heavier siblings first. */
	VEC(struct graph_step) steps;

	VEC(struct graph_member) members;
	VEC(struct graph_branch) pending;
	u32_vec branch_of_function;
	VEC(struct profile_weight) weight_of_node;
};

MUST_CHECK struct sonde_error *call_graph_fill(struct call_graph *graph, const struct rows *rows,
					       const struct row *row,
					       const struct graph_options *options);
void call_graph_free(struct call_graph *graph);
