/* The few stacks that go with a row of a table, each as the names of its functions. */
#pragma once

#include "base/intern.h"

struct weighed_stack {
	/* From the leaf outwards. */
	const char *const *functions;
	size_t function_count;
	uint64_t count, total_ns;
	/* The figures come in part from a sample of the stacks. */
	bool is_estimate;
};

/* A zeroed one is empty. */
struct weighed_stacks {
	VEC(struct weighed_stack) list;
	struct intern_table index;
};

/*
 * Yields the place in the list of the stack with @functions, which is added if it is new. Equal
 * names must have equal addresses, and outlive @stacks.
 */
MUST_CHECK struct sonde_error *weighed_stacks_find(struct weighed_stacks *stacks,
						   const string_vec *functions, uint32_t *place);

/* Puts the heaviest first. None can be found afterwards. */
void weighed_stacks_sort(struct weighed_stacks *stacks);

void weighed_stacks_free(struct weighed_stacks *stacks);
