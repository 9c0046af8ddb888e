/*
 * The stacks of some profiles as one tree that a browser can hold. If they have too many frames,
 * the lightest calls are left out. A stack keeps its heavy root and its leaf, with a marker for
 * what was between, so every node's total and every function's own cost stay exact. A function's
 * total is exact too once the stacks from which it was omitted are added to it.
 */
#pragma once

#include "base/buffer.h"
#include "views/profile/segments.h"

#define RARE_CALLERS_NAME "[rare callers]"

enum {
	/* Of the nodes that are neither markers nor below those. */
	PRUNED_STACKS_MAX_NODES = 2000000
};

struct pruned_node {
	uint32_t parent;
	uint32_t label;
};

/* Set the first two, and leave the rest zeroed. */
struct pruned_stacks {
	/* That of the marker, which is above all others. */
	uint32_t rare_label;
	size_t max_nodes;

	/* Node 0 is the root. A parent precedes its children. */
	VEC(struct pruned_node) nodes;
	/* For each source, and each of its entries: its leaf, or 0 if it does not count. */
	VEC(u32_vec) leaves;
	/* What was left out had less of any event's samples and periods. 0 if nothing was. */
	double least_share;
};

MUST_CHECK struct sonde_error *
pruned_stacks_build(struct pruned_stacks *stacks, const struct stack_source *sources, size_t count);
void pruned_stacks_free(struct pruned_stacks *stacks);

/* For people, in one line. */
void pruning_describe(double least_share, struct buffer *text);

/* Of the stacks that had a label, and lack it now. */
struct omitted_cost {
	struct profile_weight weight;
	double variance;
};

typedef VEC(struct omitted_cost) omitted_cost_vec;

/*
 * Yields one for each label, from the entries that count in @source, which have @leaves.
 * @variances is null, or has one for each entry.
 */
MUST_CHECK struct sonde_error *
pruned_stacks_sum_omitted(const struct pruned_stacks *stacks, const struct stack_source *source,
			  const u32_vec *leaves, const double *variances, omitted_cost_vec *costs);
