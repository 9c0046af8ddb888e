/*
 * The stacks of one event as a weighted tree, which is what rows, call graphs, folded stacks and
 * flame graphs are read from. Building and walking one takes time linear in its nodes.
 */
#pragma once

#include "base/text.h"
#include "views/profile/profile.h"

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

/* Puts a profile's stacks into a tree. Set the first three, and leave the rest zeroed. */
struct tree_builder {
	struct tree *tree;
	const struct profile *profile;
	/* For each frame. If null, a frame's label is its index, and each root gets its stacks in
	 * one go. */
	const uint32_t *label_of_frame;

	/* Where each node of the profile went most recently. */
	VEC(struct tree_placement) placed;
	u32_vec unplaced;
	/* From a parent and a label to the child. */
	struct index_map children;
};

/* Moves @node to its child with @label, which is added if need be. The tree must have its root. */
MUST_CHECK struct sonde_error *tree_descend(struct tree_builder *builder, uint32_t label,
					    uint32_t *node);

/* Adds the stack that ends in the profile's node @leaf below @node, and moves @node to its end. */
MUST_CHECK struct sonde_error *tree_add_stack(struct tree_builder *builder, uint32_t leaf,
					      uint32_t *node);

/* The stacks that follow are from another profile, and join those that are there. */
void tree_builder_switch(struct tree_builder *builder, const struct profile *profile,
			 const uint32_t *label_of_frame);

void tree_builder_free(struct tree_builder *builder);

/* Labels are below @count. Siblings with one label become one node, and are in order of label. */
struct tree_labels {
	/* For each entry of the profile, its group. */
	const uint32_t *of_entry;
	/* For each frame. If null, a frame's label is its index. */
	const uint32_t *of_frame;
	size_t count;
};

MUST_CHECK struct sonde_error *tree_build(const struct profile *profile, uint32_t event,
					  const struct tree_labels *labels, struct tree *tree);
/* For a tree whose nodes have only their parents, labels and own weights: fills in the rest. */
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

struct tree_name {
	/* From named_tree_build(), safe to print as it is. */
	const char *text;
	/* Null for a command. */
	const struct profile_function *function;
};

/* A tree of commands and then functions, told apart by name alone and in order of name. */
struct named_tree {
	struct tree tree;
	/* Indexed by label. */
	VEC(struct tree_name) names;
	char *storage;
};

/* Names are spelt with @replace, which may be null, before they are compared. */
MUST_CHECK struct sonde_error *named_tree_build(const struct profile *profile, uint32_t event,
						text_replacement *replace, struct named_tree *tree);
void named_tree_free(struct named_tree *tree);
