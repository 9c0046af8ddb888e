#include "runtime/hotspot/walk.h"

#include "runtime/hotspot/frame.h"

enum {
	/* How many stack pointers are offered for a frame that could be at several. */
	MAX_PLACES = 4,
	MAX_STEPS = 1 << 14,
};

static const struct convention x86_64_convention = { 8, 13, 3, 13, 13, 0, 13, 3 };
static const struct convention arm64_convention = { 9, 22, 12, 13, 19, 30, 30, 9 };

void java_walker_free(struct java_walker *walker)
{
	vec_free(&walker->taken);
}

/* Null if the frame's return address is not in the copy. */
static uint32_t *find_taken(const struct java_walk *walk, uint64_t slot)
{
	uint64_t index = (slot - walk->thread->sp) / WORD;

	return index < walk->walker->taken.count ? &walk->walker->taken.items[index] : NULL;
}

/* False if the frame has its step already. */
static bool claim(const struct java_walk *walk, const struct java_frame *frame)
{
	uint32_t *taken = find_taken(walk, frame->slot), distance = frame->sp - frame->slot + 1;

	if (!taken)
		return true;
	if (*taken == distance)
		return false;
	*taken = distance;
	return true;
}

enum arrival {
	ARRIVAL_SAMPLED,
	ARRIVAL_BY_RETURN,
	/* Only the frame pointer will tell the unwinder that it has come to this frame. */
	ARRIVAL_BY_FP,
};

/* Adds steps from @frame outwards, up to native code. Returns the last stack pointer. */
static uint64_t follow(struct java_walk *walk, struct java_frame frame, enum arrival arrival)
{
	struct managed_stack *stack = walk->stack;

	for (; stack->steps.count < MAX_STEPS && claim(walk, &frame); arrival = ARRIVAL_BY_RETURN) {
		struct managed_step step = { frame.pc, frame.sp,
					     .first_frame = stack->frames.count };
		struct java_frame caller = { 0 };
		bool is_left = (arrival == ARRIVAL_SAMPLED ? java_leaf_leave : java_frame_leave)(
				       walk, &frame, &caller) &&
			       caller.sp >= frame.sp + (arrival != ARRIVAL_SAMPLED);

		if (is_left && !caller.pc && !is_past_copy(walk, &caller))
			is_left = false;
		if (!is_left) {
			caller = (struct java_frame){ 0 };
			add_frame(walk, walk->jvm->unknown);
		}
		step.fp = arrival == ARRIVAL_BY_FP ? frame.fp : 0;
		step.caller_pc = caller.pc;
		step.caller_sp = caller.sp;
		step.caller_fp = caller.fp;
		step.frame_count = stack->frames.count - step.first_frame;
		if (!jvm_succeeds(walk->jvm, vec_push(&stack->steps, step)))
			break;
		if (!range_holds(walk->jvm->code_cache, caller.pc))
			return MAX(frame.sp, caller.sp);
		frame = caller;
	}
	return frame.sp;
}

/*
 * With a link register, native code saves the return address anywhere in its frame, so the slot
 * does not say where the caller's frame begins. That of compiled code is found from its other end.
 */
static void follow_from_link(struct java_walk *walk, struct java_frame frame)
{
	struct code_site site = range_holds(walk->jvm->interpreter, frame.pc)
					? (struct code_site){ SITE_UNKNOWN }
					: find_return_site(walk, frame.pc);
	uint64_t lowest = frame.sp;
	size_t places = 0;

	if (site.kind != SITE_COMPILED && site.kind != SITE_DEOPTIMISED) {
		if (site.height_bytes && frame.fp + 2 * WORD >= lowest + site.height_bytes)
			frame.sp = frame.fp + 2 * WORD - site.height_bytes;
		follow(walk, frame, ARRIVAL_BY_FP);
		return;
	}
	/* A native method's wrapper keeps the frame pointer, however large its callee. */
	frame.sp = frame.fp + 2 * WORD - site.height_bytes;
	if (frame.sp >= lowest + SEARCH_BYTES && java_frame_is_believable(walk, &frame))
		follow(walk, frame, ARRIVAL_BY_RETURN);
	for (frame.sp = lowest; frame.sp - lowest < SEARCH_BYTES && places < MAX_PLACES;
	     frame.sp += WORD) {
		if (frame.sp % (2 * WORD) || !java_frame_is_believable(walk, &frame))
			continue;
		follow(walk, frame, ARRIVAL_BY_RETURN);
		places++;
	}
}

/* Any address of generated code from @slot on may be where native code returns to. */
static void scan(struct java_walk *walk, uint64_t slot)
{
	for (; slot >= walk->thread->sp && slot + WORD <= end_of_copy(walk); slot += WORD) {
		if (likely(!range_holds(walk->jvm->code_cache,
					word_at(walk, slot) & UNSIGNED_ADDRESS_MASK)))
			continue;

		const uint32_t *taken = find_taken(walk, slot);

		if (!taken || *taken)
			continue;
		if (walk->has_link_register)
			follow_from_link(walk, read_record(walk, slot - WORD));
		else
			follow(walk, read_record(walk, slot - WORD), ARRIVAL_BY_RETURN);
	}
}

/* A leaf that has no frame shares its stack pointer with its caller, and was added before it. */
static int compare_steps(const void *a, const void *b)
{
	const struct managed_step *first = a, *second = b;

	if (first->sp != second->sp)
		return COMPARE(first->sp, second->sp);
	if (first->first_frame != second->first_frame)
		return COMPARE(first->first_frame, second->first_frame);
	return COMPARE(first->frame_count, second->frame_count);
}

void java_walk(struct java_walker *walker, const struct sampled_thread *thread,
	       struct managed_stack *stack)
{
	struct java_walk walk = { walker,
				  walker->jvm,
				  thread,
				  thread->arch == &arch_x86_64 ? &x86_64_convention
							       : &arm64_convention,
				  thread->arch->unwind->link != ARCH_NO_REGISTER,
				  stack };
	struct java_frame leaf = { thread->pc, thread->sp, thread->fp };
	struct java_frame linked = find_direct_caller(&walk, thread->sp);
	uint64_t rest = thread->sp;

	walker->taken.count = 0;
	if (!jvm_succeeds(walk.jvm, vec_resize(&walker->taken, thread->stack_bytes / WORD)))
		return;
	if (range_holds(walk.jvm->code_cache, leaf.pc))
		rest = follow(&walk, leaf, ARRIVAL_SAMPLED);
	else if (walk.has_link_register && range_holds(walk.jvm->code_cache, linked.pc))
		follow_from_link(&walk, linked);
	scan(&walk, rest);
	vec_sort(&stack->steps, compare_steps);
}
