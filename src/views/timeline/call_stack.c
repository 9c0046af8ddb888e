#include "views/timeline/call_stack.h"

/* A clock that stands still must not make memory grow. Past this, changes are not spread. */
enum {
	MAX_WAITING_CHANGES = 1 << 16
};

static struct sonde_error *apply(struct call_stack *stack, struct frame_change change,
				 uint64_t time)
{
	switch (change.kind) {
	case CHANGE_BEGIN:
	case CHANGE_DISCOVER:
		return timeline_begin(stack->timeline, stack->track, change.label, time,
				      change.kind == CHANGE_DISCOVER);
	case CHANGE_ENCLOSE:
		return timeline_enclose(stack->track, change.label);
	case CHANGE_END:
		return timeline_end(stack->timeline, stack->track, time);
	default:
		return timeline_cut(stack->timeline, stack->track, time);
	}
}

/* Each call that waits gets an equal share of @duration. */
static struct sonde_error *spread(struct call_stack *stack, uint64_t duration)
{
	uint64_t calls = 0, done = 0, offset = 0;

	vec_for_each (change, &stack->changes)
		calls += change->kind == CHANGE_BEGIN;
	vec_for_each (change, &stack->changes) {
		TRY(apply(stack, *change, stack->time + offset));
		if (change->kind == CHANGE_BEGIN)
			offset += (duration - offset) / (calls - done++);
	}
	stack->changes.count = 0;
	return NULL;
}

struct sonde_error *call_stack_advance(struct call_stack *stack, uint64_t time)
{
	if (time <= stack->time)
		return stack->changes.count < MAX_WAITING_CHANGES ? NULL : spread(stack, 0);
	/* The time until the end of a gap belongs to the gap. */
	TRY(spread(stack, stack->in_gap ? 0 : time - stack->time));
	stack->time = time;
	return NULL;
}

struct sonde_error *call_stack_skip(struct call_stack *stack, uint64_t time)
{
	TRY(spread(stack, 0));
	stack->time = MAX(stack->time, time);
	return NULL;
}

struct sonde_error *call_stack_push(struct call_stack *stack, struct call_frame frame,
				    enum frame_change_kind how)
{
	TRY(vec_push(&stack->frames, frame));
	return vec_push(&stack->changes, (struct frame_change){ how, frame.function->index });
}

struct sonde_error *call_stack_keep(struct call_stack *stack, size_t count)
{
	for (; stack->frames.count > count; stack->frames.count--) {
		stack->in_gap = false;
		TRY(vec_push(&stack->changes, (struct frame_change){ CHANGE_END }));
	}
	return NULL;
}

struct sonde_error *call_stack_cut(struct call_stack *stack)
{
	stack->frames.count = 0;
	stack->in_gap = false;
	return vec_push(&stack->changes, (struct frame_change){ CHANGE_CUT });
}

void call_stack_free(struct call_stack *stack)
{
	vec_free(&stack->frames);
	vec_free(&stack->changes);
}
