/* Mends truncated stacks with the help of the process itself, while it runs on this machine. */
#pragma once

#include "replay/stack.h"

struct live_stacks;

MUST_CHECK struct sonde_error *live_stacks_new(struct live_stacks **stacks);
void live_stacks_free(struct live_stacks *stacks);

/*
 * @chain is what @unwinder has just made of @copy. It may be replaced by a whole one, which is
 * valid until the next call or walk.
 */
MUST_CHECK struct sonde_error *live_stacks_mend(struct live_stacks *stacks,
						const struct stack_copy *copy,
						struct unwinder *unwinder,
						struct unwind_chain *chain);
