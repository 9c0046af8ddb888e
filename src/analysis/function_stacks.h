/*
 * A profile's stacks with frames told apart by function alone, each below its command. Unlike a
 * tree it has no weights: it says where each entry goes, for readers that weigh samples themselves.
 */
#pragma once

#include "analysis/profile.h"

struct function_node {
	uint32_t parent;
	/* A function of the profile or, numbered on from those, one of the commands. */
	uint32_t label;
};

/* A zeroed one is empty. The profile must outlive it. */
struct function_stacks {
	/* Node 0 is the root and has no label; a parent precedes its children. */
	VEC(struct function_node) nodes;
	string_vec commands;
	/* For each of the profile's entries, its leaf. */
	u32_vec node_of_entry;
};

MUST_CHECK struct sonde_error *function_stacks_build(const struct profile *profile,
						     struct function_stacks *stacks);
void function_stacks_free(struct function_stacks *stacks);
