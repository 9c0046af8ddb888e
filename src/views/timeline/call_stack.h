/* One thread's frames, as its branches or its samples change them. */
#pragma once

#include "trace/branch.h"
#include "views/timeline/timeline.h"

struct call_frame {
	const struct function *function;
	/* The stack pointer on entry, or 0. */
	uint64_t entry_sp;
	/* Where control comes back to this frame: at @resume_at, or up to @resume_slack later. */
	uint64_t resume_at;
	uint8_t resume_slack;
	/* It interrupted the frames below, which did not call it. */
	bool interrupts;
};

enum frame_change_kind {
	CHANGE_BEGIN,
	/* A frame that was there already. */
	CHANGE_DISCOVER,
	/* A frame that has been below all others. */
	CHANGE_ENCLOSE,
	CHANGE_END,
	CHANGE_CUT,
};

struct frame_change {
	enum frame_change_kind kind;
	uint32_t label;
};

/* Set the first two members and zero the rest. A span's label is the index of its function. */
struct call_stack {
	struct timeline *timeline;
	struct track *track;

	VEC(struct call_frame) frames;
	uint64_t time;
	/* What has happened at @time, which waits for the next time in order to be spread out. */
	VEC(struct frame_change) changes;
	/* The top frame stands for time about which nothing is known. */
	bool in_gap;
};

static inline struct call_frame *call_stack_top(const struct call_stack *stack)
{
	return stack->frames.count ? vec_last(&stack->frames) : NULL;
}

/* Moves on to @time, unless that is in the past. */
MUST_CHECK struct sonde_error *call_stack_advance(struct call_stack *stack, uint64_t time);
/* The same, but what has happened stays at its own time. */
MUST_CHECK struct sonde_error *call_stack_skip(struct call_stack *stack, uint64_t time);

/* @how is one of the first three kinds. Only an empty stack can be enclosed. */
MUST_CHECK struct sonde_error *call_stack_push(struct call_stack *stack, struct call_frame frame,
					       enum frame_change_kind how);
/* Ends all frames but the outermost @count. */
MUST_CHECK struct sonde_error *call_stack_keep(struct call_stack *stack, size_t count);
/* Ends all frames. What follows has nothing to do with them. */
MUST_CHECK struct sonde_error *call_stack_cut(struct call_stack *stack);

void call_stack_free(struct call_stack *stack);
