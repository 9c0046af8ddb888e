/*
 * Adding many stacks to a table. Most of the work is to spell each one out and to find how much of
 * it is there already, which only reads the table, and so is done on all cores. What is left is
 * added in order, so the nodes are numbered as if the stacks had come one by one.
 */
#pragma once

#include "views/profile/stack_table.h"

enum {
	STACK_BATCH_SIZE = 16384
};

/* Sets the frames of @group to those of the stacks from index @first on. Any thread may call. */
typedef struct sonde_error *stack_speller(const void *context, size_t first,
					  struct stack_group *group);

/* Set the first four, and leave the rest zeroed. */
struct stack_batch {
	struct stack_table *table;
	unsigned int jobs;
	stack_speller *spell;
	const void *context;

	size_t first, count;
	VEC(struct stack_chunk) chunks;
};

/* For the @count stacks from index @first on, which are at most STACK_BATCH_SIZE. */
MUST_CHECK struct sonde_error *stack_batch_prepare(struct stack_batch *batch, size_t first,
						   size_t count);

/* Adds one of those, and yields its leaf. That is 0 if it was given no frames. */
MUST_CHECK struct sonde_error *stack_batch_add(struct stack_batch *batch, size_t index,
					       uint32_t *leaf);
void stack_batch_free(struct stack_batch *batch);
