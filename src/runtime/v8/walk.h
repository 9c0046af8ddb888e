/* Finds V8's frames in the copy of a stack, among those of native code. */
#pragma once

#include "runtime/v8/frames.h"

MUST_CHECK struct sonde_error *v8_walk_stack(struct v8 *v8, const struct sampled_thread *thread,
					     struct managed_stack *stack);
