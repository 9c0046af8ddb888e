/*
 * The stacks of one event as a weighted tree, which is what rows, call graphs, folded stacks and
 * flame graphs are read from. Building and walking one takes time linear in its nodes.
 */
#pragma once

#include "base/text.h"
#include "views/profile/segments.h"

/* What shares are computed from. */
enum weight_kind {
	WEIGHT_PERIOD,
	WEIGHT_SAMPLES
};

static inline uint64_t weight_of(struct profile_weight weight, enum weight_kind kind)
{
	return kind == WEIGHT_SAMPLES ? weight.samples : weight.period;
}

static inline double weight_percent(struct profile_weight part, struct profile_weight whole,
				    enum weight_kind kind)
{
	uint64_t total = weight_of(whole, kind);

	return total ? 100.0 * (double)weight_of(part, kind) / (double)total : 0;
}

/* The root is node 0, so in a link 0 means none. A parent precedes its children. */
struct tree_node {
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t label;
	/* Of the stacks that end here, and of all that pass through. */
	struct profile_weight self;
	struct profile_weight total;
};

/* A zeroed one is empty. The root's children are groups of stacks; below them are frames. */
struct tree {
	VEC(struct tree_node) nodes;
};

/*
 * Builds both @segments and @tree, whose node N stands for all of segment N and has its first
 * label. Labels are below @label_count.
 */
MUST_CHECK struct sonde_error *tree_of_segments(const struct stack_source *source,
						size_t label_count, struct segments *segments,
						struct tree *tree);
/* Adds a child to @node, and moves @node there. */
MUST_CHECK struct sonde_error *tree_add_node(struct tree *tree, uint32_t label, uint32_t *node);
/*
 * For a tree whose nodes have only their parents, labels and own weights: fills in the rest, with
 * siblings in order of label.
 */
MUST_CHECK struct sonde_error *tree_finish(struct tree *tree, size_t label_count);
void tree_free(struct tree *tree);

/* A depth-first walk, which starts zeroed and meets each node but the root twice. */
struct tree_walk {
	uint32_t node;
	/* 1 for the root's children. */
	uint32_t depth;
	/* Everything below the node has been met. Set this to skip what is below a node. */
	bool leaving;
};

static inline bool tree_walk_next(const struct tree *tree, struct tree_walk *walk)
{
	const struct tree_node *node = &tree->nodes.items[walk->node];

	if (!walk->leaving && node->first_child)
		*walk = (struct tree_walk){ node->first_child, walk->depth + 1, false };
	else if (!walk->leaving)
		walk->leaving = true;
	else if (node->next_sibling)
		*walk = (struct tree_walk){ node->next_sibling, walk->depth, false };
	else
		*walk = (struct tree_walk){ node->parent, walk->depth - 1, true };
	return walk->node != 0;
}
