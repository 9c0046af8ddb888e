/* Holds what runtimes say of samples until those come up, and weaves it into their call chains. */
#pragma once

#include "unwind/unwind.h"

struct managed_stacks;

MUST_CHECK struct sonde_error *managed_stacks_new(struct managed_stacks **stacks);
void managed_stacks_free(struct managed_stacks *stacks);

/* Takes each record that record_is_managed(), as soon as it comes. */
MUST_CHECK struct sonde_error *managed_stacks_add(struct managed_stacks *stacks,
						  const struct record *record);

/* Null, or the stack of that sample, which is valid until the next call. */
const struct managed_stack *managed_stacks_take(struct managed_stacks *stacks, int32_t tid,
						uint64_t time_ns);

/* Drops what is left of samples from well before @time_ns. */
MUST_CHECK struct sonde_error *managed_stacks_expire(struct managed_stacks *stacks,
						     uint64_t time_ns);

/* Makes all tokens new again, for another file. */
void managed_stacks_start_over(struct managed_stacks *stacks);

typedef const char *library_finder(void *context, uint64_t address);

struct weaving {
	/* From managed_stacks_take(), and what the unwinder has made of it. */
	const struct managed_stack *stack;
	struct unwind_chain *chain;
	/* Names the binary at an address. It yields null for generated code. */
	library_finder *find_library;
	void *context;
	/* Gets the definitions of the tokens that are new to the file. */
	const struct builder *definitions;
};

/* Replaces the chain's addresses, until the next call. */
MUST_CHECK struct sonde_error *managed_stacks_weave(struct managed_stacks *stacks,
						    const struct weaving *weaving);
