/*
 * A set of stacks, as a tree of frames in which each is known by its last node. Where stacks are
 * many, most of their frames are on no other stack, so the tree is laid out for that: a node's
 * parent is the word before it, unless that word is a link to the parent. Such frames take four
 * bytes each, and are added and found with no hashing.
 *
 *	a;b;c  a;b;d;e  f    are    root a b c  link(b) d e  link(root) f
 *
 * Node 0 is the root, which has no frame. A parent precedes its children.
 */
#pragma once

#include "base/index.h"

/* Frames and nodes are below this. */
#define STACK_LINK (UINT32_C(1) << 31)

/* A zeroed one is empty and ready. */
struct stack_table {
	u32_vec words;
	/* From a parent and a frame to the child, for the children that follow a link. */
	struct index_map linked;
};

static inline uint32_t stack_table_frame(const struct stack_table *table, uint32_t node)
{
	return table->words.items[node];
}

static inline uint32_t stack_table_parent(const struct stack_table *table, uint32_t node)
{
	uint32_t before = table->words.items[node - 1];

	return before & STACK_LINK ? before & ~STACK_LINK : node - 1;
}

/* All nodes are below this, though not every number below it is a node. */
static inline size_t stack_table_limit(const struct stack_table *table)
{
	return MAX(table->words.count, 1);
}

/* The node that was added after @node, or 0. */
static inline uint32_t stack_table_next(const struct stack_table *table, uint32_t node)
{
	if (++node >= table->words.count)
		return 0;
	return node + !!(table->words.items[node] & STACK_LINK);
}

/* Appends the frames of the stack that ends in @leaf, innermost first. */
MUST_CHECK struct sonde_error *stack_table_list(const struct stack_table *table, uint32_t leaf,
						u32_vec *frames);

enum {
	/* A table is too large for the caches, and this many look-ups can wait side by side. */
	STACK_GROUP_SIZE = 32
};

/* Stacks that are read together. It starts zeroed, and is used again and again. */
struct stack_group {
	size_t count;
	/* 0 for a stack with no frames. */
	uint32_t leaves[STACK_GROUP_SIZE];
	/* Innermost first. */
	u32_vec frames[STACK_GROUP_SIZE];
	/* For whoever rewrites those. */
	u32_vec spare;
};

/* Replaces the frames of @group by those of its leaves. It is faster than one by one. */
MUST_CHECK struct sonde_error *stack_table_list_group(const struct stack_table *table,
						      struct stack_group *group);
void stack_group_free(struct stack_group *group);

/* Whether the word after @node is its child with @frame. */
static inline bool stack_table_goes_on(const struct stack_table *table, uint32_t node,
				       uint32_t frame)
{
	return node + 1 < table->words.count && table->words.items[node + 1] == frame;
}

/* The slow part of stack_table_descend(). */
MUST_CHECK struct sonde_error *stack_table_turn(struct stack_table *table, uint32_t *node,
						uint32_t frame);

/* Moves @node to its child with @frame, which is added if need be. */
MUST_CHECK static inline struct sonde_error *stack_table_descend(struct stack_table *table,
								 uint32_t *node, uint32_t frame)
{
	u32_vec *words = &table->words;

	/* A new stack's frames come one after another, each below the last node. */
	if (*node + 1 == words->count && words->count < MIN(words->capacity, (size_t)STACK_LINK))
		words->items[words->count++] = frame;
	else if (!stack_table_goes_on(table, *node, frame))
		return stack_table_turn(table, node, frame);
	++*node;
	return NULL;
}

/* The same for @count @frames, of which the innermost comes first. */
MUST_CHECK struct sonde_error *stack_table_add(struct stack_table *table, uint32_t *node,
					       const uint32_t *frames, size_t count);

/* Gives back the memory that it takes to add stacks. No more can be added then. */
void stack_table_seal(struct stack_table *table);
void stack_table_free(struct stack_table *table);
