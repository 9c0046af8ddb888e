/*
 * From a sample to the addresses on its stack, whichever way they were recorded: the kernel's call
 * chain, a copy of the stack to unwind, the CPU's branch stack, or only the sampled address.
 */
#pragma once

#include "replay/replay.h"

struct stack_address {
	/* As recorded. */
	uint64_t address;
	bool in_kernel;
	/* It lies just past a call, so the code to name is the byte before. */
	bool is_return;
};

static inline uint64_t stack_code_address(const struct stack_address *address)
{
	return address->address - address->is_return;
}

struct stack {
	/* From the leaf outwards. Never empty. */
	VEC(struct stack_address) addresses;
	/* There were more callers than could be found. */
	bool truncated;
};

struct unwind_mapping;

/* Puts @mapping in the unwinder's terms, unless it is null or holds no code. */
bool stack_describe_mapping(const struct mapping *mapping, struct unwind_mapping *found);

/* One for each thread of sonde. It caches unwind rules. */
struct stack_walker;

MUST_CHECK struct sonde_error *stack_walker_new(const struct meta *meta, struct notes *notes,
						struct stack_walker **walker);
void stack_walker_free(struct stack_walker *walker);
DEFINE_CLEANUP(struct stack_walker, stack_walker_free)

enum stack_extent {
	STACK_WHOLE,
	/* Copies of the stack are not unwound, so it is not known whether they are truncated. */
	STACK_LEAF,
	STACK_LEAF_AND_TRUNCATION,
};

/* The stack is valid until the walker's next use. */
MUST_CHECK struct sonde_error *stack_walk(struct stack_walker *walker, const struct sample *sample,
					  const struct task *task, enum stack_extent extent,
					  const struct stack **stack);
