/* The machinery of Android's runtime, in the stacks that simpleperf has unwound. */
#pragma once

#include "replay/stack.h"

/*
 * Leaves out ART's frames next to a Java method's, as simpleperf does. Elsewhere, as in the garbage
 * collector's thread, they are the work itself and stay.
 */
void art_frames_hide(struct stack *stack, const struct task *task);
