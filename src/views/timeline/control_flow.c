#include "views/timeline/control_flow.h"

enum {
	/* The most bytes that an instruction has, on any architecture. */
	LONGEST_CALL = 15,
	/* How far down a frame that expects an address is preferred to a nearer namesake. */
	EXACT_SEARCH_FRAMES = 64,
};

static bool holds(const struct call_frame *frame, const struct branch_place *place)
{
	return frame->function->family == place->function->family;
}

static bool expects(const struct call_frame *frame, const struct branch_place *place)
{
	return frame->resume_at && place->address - frame->resume_at <= frame->resume_slack;
}

static bool starts_function(const struct branch_place *place)
{
	return place->is_entry && !place->function->is_cold;
}

/* Whether the stack pointer has risen out of @frame. One that made a call had moved it down. */
static bool is_left(const struct call_frame *frame, uint64_t sp, bool made_call)
{
	return sp && frame->entry_sp && sp + made_call > frame->entry_sp;
}

/* How many of the outermost @count frames are left if control lands at @place; 0 if in none. */
static size_t find_landing(const struct call_stack *stack, size_t count,
			   const struct branch_place *place, uint64_t sp)
{
	size_t nearest = 0;

	for (size_t depth = count; depth; depth--) {
		const struct call_frame *frame = &stack->frames.items[depth - 1];

		if (!holds(frame, place))
			continue;
		if (!is_left(frame, sp, depth < stack->frames.count && !frame[1].interrupts))
			return depth;
		/* The stack pointer misleads when a program switches stacks. */
		nearest = nearest ?: depth;
	}
	return nearest;
}

/* The same for the frame that was left at just this address. */
static size_t find_expectant(const struct call_stack *stack, size_t count,
			     const struct branch_place *place)
{
	for (size_t depth = count; depth && count - depth < EXACT_SEARCH_FRAMES; depth--) {
		const struct call_frame *frame = &stack->frames.items[depth - 1];

		if (expects(frame, place) && holds(frame, place))
			return depth;
	}
	return 0;
}

/* The depth of the frame that last interrupted others, or 0. */
static size_t find_interruption(const struct call_stack *stack)
{
	size_t depth = stack->frames.count;

	while (depth && !stack->frames.items[depth - 1].interrupts)
		depth--;
	return depth;
}

/* The frame at @depth becomes one of the function at @place, and those above it end. */
static struct sonde_error *replace(struct call_stack *stack, size_t depth,
				   const struct branch_place *place)
{
	struct call_frame frame = stack->frames.items[depth - 1];

	frame.function = place->function;
	frame.resume_at = 0;
	TRY(call_stack_keep(stack, depth - 1));
	return call_stack_push(stack, frame, CHANGE_BEGIN);
}

/* Control is at @place, and nothing is known of its callers. */
static struct sonde_error *start_over(struct call_stack *stack, const struct branch_place *place)
{
	TRY(call_stack_cut(stack));
	return call_stack_push(stack, (struct call_frame){ place->function },
			       starts_function(place) ? CHANGE_BEGIN : CHANGE_DISCOVER);
}

/* Control is at @place, in a function that was below all the known frames. */
static struct sonde_error *infer_caller(struct call_stack *stack, const struct branch_place *place)
{
	TRY(call_stack_keep(stack, 0));
	return call_stack_push(stack, (struct call_frame){ place->function }, CHANGE_ENCLOSE);
}

static struct sonde_error *enter(struct call_stack *stack, const struct branch *branch,
				 bool interrupts)
{
	struct call_frame frame = {
		.function = branch->to.function,
		.entry_sp = branch->stack_pointer,
		.interrupts = interrupts,
	};

	return call_stack_push(stack, frame, CHANGE_BEGIN);
}

/* Makes the top frame that of @place, to which control came unseen, as by falling through. */
static struct sonde_error *catch_up(struct call_stack *stack, const struct branch_place *place)
{
	size_t count = stack->frames.count;

	if (!count)
		return start_over(stack, &(struct branch_place){ .function = place->function });
	if (holds(call_stack_top(stack), place))
		return NULL;

	size_t depth = place->function->is_unnamed ? 0 : find_landing(stack, count, place, 0);
	return depth ? call_stack_keep(stack, depth) : replace(stack, count, place);
}

static struct sonde_error *switch_goroutine(struct call_stack *stack, const struct branch_place *to)
{
	size_t depth = stack->frames.count;

	while (depth && stack->frames.items[depth - 1].function->role != ROLE_PARKS_GOROUTINE)
		depth--;
	if (depth > 1 && !starts_function(to) && holds(&stack->frames.items[depth - 2], to))
		return call_stack_keep(stack, depth - 1);
	return start_over(stack, to);
}

static bool is_tail_call(const struct call_frame *top, const struct branch *branch)
{
	const struct function *target = branch->to.function;

	if (!starts_function(&branch->to))
		return false;
	if (!holds(top, &branch->to))
		return true;
	/* A loop may start at the entry; and perf gives a C++ cold part its function's own name. */
	return !branch->is_conditional && (target == top->function || target->symbol);
}

static struct sonde_error *jump(struct call_stack *stack, const struct branch *branch)
{
	const struct branch_place *to = &branch->to;
	const struct call_frame *top = call_stack_top(stack);
	enum function_role role = top->function->role;
	size_t count = stack->frames.count;
	uint64_t sp = branch->stack_pointer;

	if (role == ROLE_RESUMES_GOROUTINE && to->function->role != role)
		return switch_goroutine(stack, to);
	if (is_tail_call(top, branch))
		return replace(stack, count, to);

	bool unwinds = is_left(top, sp, false) || (role == ROLE_UNWINDS && !holds(top, to));
	/* All unnamed code of a module looks alike, so it takes more to end frames for it. */
	size_t depth = !to->function->is_unnamed || unwinds || holds(top, to)
			       ? find_landing(stack, count, to, sp)
			       : 0;
	if (depth)
		return call_stack_keep(stack, depth);
	return unwinds && !to->function->is_unnamed ? infer_caller(stack, to)
						    : replace(stack, count, to);
}

static struct sonde_error *return_to(struct call_stack *stack, const struct branch *branch)
{
	const struct branch_place *to = &branch->to;
	const struct call_frame *top = call_stack_top(stack);
	size_t count = stack->frames.count;
	uint64_t sp = branch->stack_pointer;

	if (top->function->role == ROLE_THUNK)
		return jump(stack, branch);

	size_t depth = sp ? 0 : find_expectant(stack, count - 1, to);
	/* A call may be the last instruction under its symbol. */
	if (!depth && count > 1 && !top->interrupts && expects(top - 1, to) && !holds(top - 1, to))
		return replace(stack, count - 1, to);
	/* A signal handler returns to a stub that nothing called. */
	if (!depth && !(top->interrupts && to->function->is_unnamed))
		depth = find_landing(stack, count - 1, to, sp);
	if (depth)
		return call_stack_keep(stack, depth);
	if (top->interrupts || (count > 1 && starts_function(to)))
		return replace(stack, count, to);
	if (count == 1 || top->function->role == ROLE_UNWINDS)
		return infer_caller(stack, to);

	/* The program has switched stacks. */
	depth = find_interruption(stack);
	return depth ? replace(stack, depth, to) : start_over(stack, to);
}

/* The thread goes on after a gap or an interruption, perhaps not where it left off. */
static struct sonde_error *carry_on(struct call_stack *stack, const struct branch *branch)
{
	const struct branch_place *to = &branch->to;
	const struct call_frame *top = call_stack_top(stack);
	size_t count = stack->frames.count;

	if (!top)
		return start_over(stack, to);

	size_t depth = find_expectant(stack, count, to);
	if (depth || holds(top, to))
		return call_stack_keep(stack, depth ?: count);
	if (top->function->role == ROLE_EXECS)
		return start_over(stack, to);
	/* A signal handler, or a callback from code that is not traced. */
	if (starts_function(to) || to->function->is_unnamed)
		return enter(stack, branch, true);
	depth = find_landing(stack, count, to, branch->stack_pointer);
	return depth ? call_stack_keep(stack, depth) : replace(stack, count, to);
}

static struct sonde_error *resume(struct call_stack *stack, const struct branch *branch)
{
	size_t depth = find_interruption(stack);

	if (depth)
		TRY(call_stack_keep(stack, depth - 1));
	else if (!find_landing(stack, stack->frames.count, &branch->to, 0))
		return infer_caller(stack, &branch->to);
	return carry_on(stack, branch);
}

static void note_departure(struct call_frame *frame, const struct branch *branch)
{
	bool is_call = branch->kind == BRANCH_CALL;

	if (branch->return_address) {
		frame->resume_at = branch->return_address;
		frame->resume_slack = 0;
	} else if (branch->from.address) {
		/* What was interrupted, and a system call that restarts, may run again. */
		frame->resume_at = branch->from.address + is_call;
		frame->resume_slack = LONGEST_CALL - is_call;
	}
}

static struct sonde_error *transfer(struct call_stack *stack, const struct branch *branch)
{
	struct call_frame *top = call_stack_top(stack);

	if (!top)
		return branch->to.function ? start_over(stack, &branch->to) : NULL;
	switch (branch->kind) {
	case BRANCH_CALL:
	case BRANCH_SYSCALL:
	case BRANCH_INTERRUPT:
	case BRANCH_STOP:
		note_departure(top, branch);
		if (!branch->to.function || branch->kind == BRANCH_STOP ||
		    (top->function->role == ROLE_THUNK && holds(top, &branch->to)))
			return NULL;
		return enter(stack, branch, branch->kind != BRANCH_CALL);
	case BRANCH_RETURN:
		return branch->to.function ? return_to(stack, branch)
					   : call_stack_keep(stack, stack->frames.count - 1);
	case BRANCH_RESUME:
		if (branch->to.function)
			return resume(stack, branch);
		return call_stack_keep(stack, MAX(find_interruption(stack), 1) - 1);
	case BRANCH_JUMP:
		return branch->to.function ? jump(stack, branch) : NULL;
	default:
		return branch->to.function ? carry_on(stack, branch) : NULL;
	}
}

struct sonde_error *control_flow_follow(struct call_stack *stack, const struct branch *branch,
					const struct function *gap)
{
	TRY(call_stack_advance(stack, branch->time));
	if (stack->in_gap)
		TRY(call_stack_keep(stack, stack->frames.count - 1));
	/* An abort comes from code whose branches were undone. */
	if (branch->from.function && branch->kind != BRANCH_START && branch->kind != BRANCH_ABORT)
		TRY(catch_up(stack, &branch->from));
	TRY(transfer(stack, branch));
	if (!gap)
		return NULL;
	stack->in_gap = true;
	return call_stack_push(stack, (struct call_frame){ gap }, CHANGE_BEGIN);
}
