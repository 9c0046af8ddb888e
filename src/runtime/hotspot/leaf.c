/*
 * The frame that was interrupted may be half built, so each way out that it could have is tried,
 * likeliest first. One is believed if it leads to a return address whose own frame leads to
 * another.
 */
#include "runtime/hotspot/frame.h"

static bool try_frameless(const struct java_walk *walk, struct java_frame *caller)
{
	return try_caller(
		walk,
		find_direct_caller(walk, walk->thread->sp + (walk->has_link_register ? 0 : WORD)),
		caller);
}

static uint64_t find_sender_sp(const struct java_walk *walk)
{
	return walk->thread->registers[walk->jvm->version < 20 ? walk->convention->sender_sp
							       : walk->convention->newer_sender_sp];
}

/* For code that moves arguments or locals, with the caller's stack pointer in a register. */
static bool try_in_transit(const struct java_walk *walk, uint64_t sender_sp,
			   unsigned int return_register, struct java_frame *caller)
{
	const struct sampled_thread *thread = walk->thread;
	struct java_frame candidate = { thread->registers[return_register] & UNSIGNED_ADDRESS_MASK,
					sender_sp, thread->fp };

	if (!is_just_above(sender_sp, thread->sp, SEARCH_BYTES))
		return false;
	for (uint64_t i = 0; i < 2 && !walk->has_link_register; i++) {
		uint64_t slot = thread->sp + i * WORD;

		if (slot < sender_sp &&
		    try_caller(
			    walk,
			    (struct java_frame){ word_at(walk, slot), sender_sp, thread->fp, slot },
			    caller))
			return true;
	}
	return try_caller(walk, candidate, caller);
}

static void add_entered_method(struct java_walk *walk)
{
	struct java_method *method = java_methods_find(
		walk->walker->methods, walk->thread->registers[walk->convention->method]);

	if (method)
		java_frame_add_interpreted(walk, method, method->code_address);
}

/* The record is there, and the slots below it are being pushed. */
static bool try_half_built(const struct java_walk *walk, struct java_frame *caller)
{
	const struct sampled_thread *thread = walk->thread;
	struct java_frame candidate = java_frame_leave_interpreted(walk, thread->fp);

	if (!is_just_above(thread->fp, thread->sp, (walk->convention->bcp_slot - 1) * WORD))
		return false;
	if (thread->fp == thread->sp)
		candidate.sp = find_sender_sp(walk);
	return try_caller(walk, candidate, caller);
}

static bool start_in_interpreter(struct java_walk *walk, struct java_frame *frame,
				 struct java_frame *caller)
{
	const struct convention *convention = walk->convention;
	const uint64_t *registers = walk->thread->registers;
	struct java_method *method = java_frame_find_interpreted(walk, frame->sp, frame->fp);

	/* The frame has the place of the last call, and a register the present one. */
	if (method && holds_bcp(method, registers[convention->bcp]) &&
	    !is_just_above(find_sender_sp(walk), frame->sp, frame->fp - frame->sp - WORD)) {
		java_frame_add_interpreted(walk, method, registers[convention->bcp]);
		*caller = java_frame_leave_interpreted(walk, frame->fp);
		return true;
	}
	/* A link register that leads to the interpreter is mostly left over from a call. */
	if (method && walk->has_link_register &&
	    range_holds(walk->jvm->interpreter, find_direct_caller(walk, 0).pc))
		return java_frame_leave_interpreter(walk, frame, caller);
	if (try_half_built(walk, caller) ||
	    try_in_transit(walk, find_sender_sp(walk), convention->entry_return, caller)) {
		add_entered_method(walk);
		return true;
	}
	return try_in_transit(walk, registers[convention->exit_sender_sp], convention->exit_return,
			      caller) ||
	       (method && java_frame_leave_interpreter(walk, frame, caller));
}

static bool start_in_compiled(struct java_walk *walk, const struct java_frame *frame,
			      const struct code_site *site, struct java_frame *caller)
{
	struct java_frame recorded = leave_by_height(walk, frame, site->height_bytes);

	java_frame_add_site(walk, site);
	if (site->is_complete && is_past_copy(walk, &recorded)) {
		*caller = recorded;
		return true;
	}
	if (!site->is_complete && try_caller(walk, find_direct_caller(walk, recorded.sp), caller)) {
		/* In an epilogue, the frame pointer may be yet to be popped. */
		if (!walk->has_link_register && site->height_bytes == 2 * WORD)
			caller->fp = recorded.fp;
		return true;
	}
	/* If the code is not what was sampled, the frame is unlikely to fit it. */
	*caller = recorded;
	return is_return_address(walk, recorded.pc);
}

static bool start_in_stub(const struct java_walk *walk, const struct java_frame *frame,
			  const struct code_site *site, struct java_frame *caller)
{
	struct java_frame recorded = read_record(walk, frame->fp);
	bool has_saved_link =
		walk->has_link_register && recorded.pc == find_direct_caller(walk, 0).pc;

	if ((!has_saved_link && try_frameless(walk, caller)) ||
	    java_frame_leave_stub(walk, frame, site, caller))
		return true;
	for (uint64_t i = 1; i <= MAX_PUSHES && walk->has_link_register; i++)
		if (try_caller(walk, find_direct_caller(walk, frame->sp + i * WORD), caller))
			return true;
	return false;
}

bool java_leaf_leave(struct java_walk *walk, struct java_frame *frame, struct java_frame *caller)
{
	if (range_holds(walk->jvm->interpreter, frame->pc))
		return start_in_interpreter(walk, frame, caller);

	struct code_site site = code_blobs_find_site(walk->walker->blobs, frame->pc, false);

	switch (site.kind) {
	case SITE_UNKNOWN:
		return false;
	case SITE_COMPILED:
	case SITE_DEOPTIMISED:
		return start_in_compiled(walk, frame, &site, caller);
	case SITE_ADAPTER:
		return try_in_transit(walk, find_sender_sp(walk), walk->convention->entry_return,
				      caller) ||
		       try_frameless(walk, caller);
	case SITE_FRAMELESS:
		return try_frameless(walk, caller);
	case SITE_UPCALL:
		return leave_to_native(walk, frame, caller);
	default:
		return start_in_stub(walk, frame, &site, caller);
	}
}
