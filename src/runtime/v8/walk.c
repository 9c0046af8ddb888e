/*
 * All of V8's frames have a record, and so has most of the C++ between them. Where the chain of
 * records is broken or the frame pointer was not sampled, the rest of the copy is searched.
 */
#include "runtime/v8/walk.h"

enum {
	RECORD_BYTES = 2 * V8_WORD_BYTES,
	MAX_COPY_WORDS = (UINT16_MAX + 1) / V8_WORD_BYTES,
	/* No more fit in a record. */
	MAX_STEPS = 1100,
	MAX_FRAMES = 8192,
	MAX_CANDIDATES = 8,
	/*
	 * The frame through which V8 calls C++ has its own stack pointer this far below its record.
	 */
	EXIT_SLOT_SP = 16,
	MAX_EXIT_FRAME_BYTES = 256,
};

static bool is_full(const struct v8_walk *walk)
{
	return walk->stack->steps.count >= MAX_STEPS || walk->stack->frames.count >= MAX_FRAMES;
}

static uint64_t copy_end(const struct v8_walk *walk)
{
	return walk->thread->sp + walk->thread->stack_bytes;
}

static uint64_t return_address_at(const struct v8_walk *walk, uint64_t slot)
{
	return v8_strip(walk, v8_stack_word(walk, slot));
}

static struct v8_frame last_caller(const struct v8_walk *walk)
{
	const struct managed_step *step = vec_last(&walk->stack->steps);

	return (struct v8_frame){ step->caller_pc, step->caller_sp, step->caller_fp };
}

/* For an address that ought to be code, and may be in a new mapping. */
static struct sonde_error *classify(struct v8_walk *walk, uint64_t pc, enum v8_region_kind *kind)
{
	struct v8_regions *regions = &walk->v8->regions;

	*kind = v8_regions_find(regions, pc);
	if (*kind != V8_NO_CODE || !pc)
		return NULL;
	TRY(v8_regions_refresh(regions, walk->thread->time_ns, true));
	*kind = v8_regions_find(regions, pc);
	return NULL;
}

/*
 * Native code that keeps no record may have been called from the frame at @frame.fp. Its return
 * address is then in the link register or further down the stack.
 */
static struct sonde_error *add_direct_callers(struct v8_walk *walk, struct v8_frame frame)
{
	const struct sampled_thread *thread = walk->thread;
	uint8_t link = thread->arch->unwind->link;
	size_t limit = walk->stack->steps.count + MAX_CANDIDATES;

	walk->is_tentative = true;
	frame.pc = link == ARCH_NO_REGISTER ? 0 : v8_strip(walk, thread->registers[link]);
	if (frame.sp == thread->sp && v8_owns(walk, frame.pc))
		TRY(v8_add_step(walk, frame));
	while (frame.sp < frame.fp && walk->stack->steps.count < limit) {
		frame.pc = return_address_at(walk, frame.sp);
		frame.sp += V8_WORD_BYTES;
		if (v8_owns(walk, frame.pc))
			TRY(v8_add_step(walk, frame));
	}
	return NULL;
}

/* The frame pointer of the frame that the address at @slot returns to, or 0. */
static uint64_t guess_fp(const struct v8_walk *walk, uint64_t slot)
{
	uint64_t sp = slot + V8_WORD_BYTES, saved = v8_stack_word(walk, slot - V8_WORD_BYTES);

	for (uint64_t fp = sp + EXIT_SLOT_SP; fp < sp + MAX_EXIT_FRAME_BYTES; fp += V8_WORD_BYTES)
		if (v8_stack_word(walk, fp - EXIT_SLOT_SP) == sp && v8_may_be_frame(walk, fp))
			return fp;
	return saved > slot && v8_may_be_frame(walk, saved) ? saved : 0;
}

static int compare_steps(const void *a, const void *b)
{
	const struct managed_step *first = a, *second = b;

	return COMPARE(first->sp, second->sp) ?: COMPARE(first->first_frame, second->first_frame);
}

/* Describes every chain of frames that starts at a return address from @start on. */
static struct sonde_error *search(struct v8_walk *walk, uint64_t start)
{
	/* By a frame's stack pointer. Chains that are left over often join the true one. */
	bool is_described[MAX_COPY_WORDS + 1] = { 0 };

	walk->is_tentative = true;
	for (uint64_t slot = start; slot < copy_end(walk); slot += V8_WORD_BYTES) {
		struct v8_frame frame = { return_address_at(walk, slot), slot + V8_WORD_BYTES };

		if (!v8_owns(walk, frame.pc) || !(frame.fp = guess_fp(walk, slot)))
			continue;
		for (; !is_full(walk) && v8_owns(walk, frame.pc); frame = last_caller(walk)) {
			uint64_t index = (frame.sp - walk->thread->sp) / V8_WORD_BYTES;

			if (index >= ARRAY_SIZE(is_described) || is_described[index])
				break;
			is_described[index] = true;
			TRY(v8_add_step(walk, frame));
		}
	}
	vec_sort(&walk->stack->steps, compare_steps);
	return NULL;
}

struct sonde_error *v8_walk_stack(struct v8 *v8, const struct sampled_thread *thread,
				  struct managed_stack *stack)
{
	struct v8_walk walk = { v8, thread, stack };
	struct v8_frame frame = { thread->pc, thread->sp, thread->fp };
	enum v8_region_kind kind;

	TRY(classify(&walk, frame.pc, &kind));
	if (kind != V8_NATIVE && thread->timing != READ_ASLEEP) {
		TRY(v8_add_leaf_step(&walk));
		frame = last_caller(&walk);
		TRY(classify(&walk, frame.pc, &kind));
	}
	while (frame.pc && !is_full(&walk)) {
		/* Code that is too new for the list of mappings is most likely generated. */
		if (kind != V8_NATIVE) {
			TRY(v8_add_step(&walk, frame));
			frame = last_caller(&walk);
			TRY(classify(&walk, frame.pc, &kind));
			continue;
		}

		struct v8_frame caller = { return_address_at(&walk, frame.fp + V8_WORD_BYTES),
					   frame.fp + RECORD_BYTES,
					   v8_stack_word(&walk, frame.fp) };

		TRY(classify(&walk, frame.fp < frame.sp ? 0 : caller.pc, &kind));
		if (kind == V8_NO_CODE)
			return search(&walk, frame.sp);
		/* The native code kept no record, so its frame pointer may point anywhere. */
		if (kind != V8_NATIVE && v8_may_be_frame(&walk, frame.fp)) {
			TRY(add_direct_callers(&walk, frame));
			return search(&walk, frame.sp);
		}
		frame = caller;
	}
	return NULL;
}
