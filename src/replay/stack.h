/*
 * From a sample to the addresses on its stack, whichever way they were recorded: the kernel's call
 * chain, a copy of the stack to unwind, the CPU's branch stack, or only the sampled address.
 */
#pragma once

#include "replay/replay.h"
#include "unwind/unwind.h"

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

/* Whether the kernel's walk of frame pointers led from the sampled function to any code. */
enum first_link {
	LINK_UNJUDGED,
	LINK_SOUND,
	LINK_BROKEN,
};

struct stack {
	/* From the leaf outwards. Never empty. */
	VEC(struct stack_address) addresses;
	/* There were more callers than could be found, and why. */
	bool truncated;
	enum truncation truncation;
	enum first_link first_link;
};

/* A sample with a copy of the stack, and what it takes to unwind that. */
struct stack_copy {
	const struct arch *arch;
	const struct sample *sample;
	const struct perf_event_attr *attr;
	/* The user's part of the sample's call chain. */
	struct words kernel_chain;
	/* These three are as in struct unwind_sample. */
	bool has_only_pc_and_sp;
	struct unwind_memory other_stack;
	const struct managed_stack *managed;
	/* Yields the process's mapping at @address, or null. */
	const struct mapping *(*find_mapping)(void *context, uint64_t address);
	void *context;
};

MUST_CHECK struct sonde_error *stack_copy_unwind(const struct stack_copy *copy,
						 struct unwinder *unwinder,
						 struct unwind_chain *chain);

/* One for each thread of sonde. It caches unwind rules. */
struct stack_walker;

MUST_CHECK struct sonde_error *stack_walker_new(const struct meta *meta, struct notes *notes,
						struct stack_walker **walker);
void stack_walker_free(struct stack_walker *walker);
DEFINE_CLEANUP(struct stack_walker, stack_walker_free)

/* A runtime's machinery is left out unless this is called. */
void stack_walker_keep_machinery(struct stack_walker *walker);

/*
 * The bytes of @sample that decide all of its stack but the leaf, given its event, its CPU mode and
 * its task. Empty if it has no callers, or if more than its call chain has a say.
 */
struct slice stack_recorded_callers(const struct meta *meta, const struct sample *sample);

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
