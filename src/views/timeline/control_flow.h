/* The rules by which a branch changes a thread's frames. docs/timeline.md has them as a table. */
#pragma once

#include "views/timeline/call_stack.h"

/* Follows a branch of one of the kinds up to BRANCH_STOP. @gap covers the time after it, if any. */
MUST_CHECK struct sonde_error *control_flow_follow(struct call_stack *stack,
						   const struct branch *branch,
						   const struct function *gap);
