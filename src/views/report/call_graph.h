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

/* How text shows the graph, by perf's names. */
enum graph_style {
	GRAPH_STYLE_TREE,
	/* Shares are of the step above. */
	GRAPH_STYLE_FRACTAL,
	/* Each chain of calls by itself: a line for each function, or all in one. */
	GRAPH_STYLE_FLAT,
	GRAPH_STYLE_FOLDED,
};

/* What stands before a chain. */
enum chain_figure {
	CHAIN_PERCENT,
	CHAIN_PERIOD,
	CHAIN_SAMPLES
};

/* What tells the steps of one function apart. The profile needs DETAIL_LINES for the last two. */
enum graph_key {
	GRAPH_BY_FUNCTION,
	GRAPH_BY_LINE,
	/* By the line too, and by the address where there is none. */
	GRAPH_BY_ADDRESS
};

struct graph_options {
	enum graph_order order;
	/* Branches with a smaller share of the event are left out. */
	double min_percent;
	enum graph_style style;
	enum chain_figure figure;
	/* The most chains under a row in text, or 0 for all. */
	unsigned int limit;
	enum graph_key key;
};

struct graph_step {
	uint32_t function;
	uint32_t depth;
	struct profile_weight weight;
	/* Only in a whole tree: of the stacks that end here. */
	struct profile_weight self;
	/* All of its frames are inlined copies. */
	bool inlined;
	/* Among the siblings that are kept. */
	bool is_first;
	bool is_last;
	/* For a writer to set: what its share is of, if not of the whole event. */
	struct profile_weight whole;
	/* One of those that it stands for. */
	uint32_t frame;
};

/* Its function, and then whatever else @key goes by. The result may be in @scratch. */
const char *graph_step_name(const struct graph_step *step, const struct profile *profile,
			    enum graph_key key, struct buffer *scratch);

/* A zeroed one is ready. It can be filled again and again, for one table and one key. */
struct call_graph {
	/* Depth first, and heavier siblings first. */
	VEC(struct graph_step) steps;

	VEC(struct graph_member) members;
	VEC(struct graph_branch) pending;
	/* Frames that the key does not tell apart have one place. Empty if that is the function. */
	u32_vec place_of_frame;
	u32_vec branch_of_place;
	VEC(struct profile_weight) weight_of_segment;
};

MUST_CHECK struct sonde_error *call_graph_fill(struct call_graph *graph, const struct rows *rows,
					       const struct report_row *row,
					       const struct graph_options *options);

/* The tree of all the stacks that @rows were counted from, from the root down. */
MUST_CHECK struct sonde_error *call_graph_fill_whole(struct call_graph *graph,
						     const struct rows *rows, double min_percent);
void call_graph_free(struct call_graph *graph);
