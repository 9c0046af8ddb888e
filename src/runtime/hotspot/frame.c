#include "runtime/hotspot/frame.h"

enum {
	/* In words below an interpreted frame's record. */
	SENDER_SP_SLOT = 1,
	METHOD_SLOT = 3,
	/* What lies between a virtual thread's frames and its carrier's is no smaller. */
	CONTINUATION_ENTRY_BYTES = 64,
};

struct java_frame java_frame_leave_interpreted(const struct java_walk *walk, uint64_t fp)
{
	struct java_frame caller = read_record(walk, fp);

	if (!range_holds(walk->jvm->interpreter, caller.pc) &&
	    caller.pc != walk->jvm->call_stub_return)
		caller.sp = word_at(walk, fp - SENDER_SP_SLOT * WORD);
	return caller;
}

/* Whether an interpreted frame could have its record at @fp, for all that the copy says. */
static bool looks_interpreted(const struct java_walk *walk, uint64_t sp, uint64_t fp)
{
	uint64_t sender_sp = word_at(walk, fp - SENDER_SP_SLOT * WORD);

	return is_just_above(fp, sp + walk->convention->bcp_slot * WORD, MAX_LOCALS * WORD) &&
	       is_just_above(sender_sp, fp - MAX_LOCALS * WORD, MAX_LOCALS * WORD * 2) &&
	       range_holds(walk->jvm->code_cache, read_record(walk, fp).pc);
}

struct java_method *java_frame_find_interpreted(const struct java_walk *walk, uint64_t sp,
						uint64_t fp)
{
	if (!looks_interpreted(walk, sp, fp))
		return NULL;

	struct java_method *method =
		java_methods_find(walk->walker->methods, word_at(walk, fp - METHOD_SLOT * WORD));
	uint64_t bcp = word_at(walk, fp - walk->convention->bcp_slot * WORD);

	if (!method || cursor_left(&method->code))
		return method && holds_bcp(method, bcp) ? method : NULL;
	return !bcp || bcp == method->code_address ? method : NULL;
}

/* Native code need not keep the frame pointer where Java does, so it may take a search. */
static bool settle_interpreted_fp(const struct java_walk *walk, struct java_frame *frame)
{
	if (looks_interpreted(walk, frame->sp, frame->fp))
		return true;
	for (uint64_t fp = frame->sp; fp - frame->sp < SEARCH_BYTES; fp += WORD) {
		if (java_frame_find_interpreted(walk, frame->sp, fp)) {
			frame->fp = fp;
			return true;
		}
	}
	return false;
}

bool java_frame_is_believable(const struct java_walk *walk, const struct java_frame *frame)
{
	const struct jvm *jvm = walk->jvm;

	if (!is_just_above(frame->sp, walk->thread->sp, UINT32_MAX))
		return false;
	if (range_holds(jvm->interpreter, frame->pc))
		return looks_interpreted(walk, frame->sp, frame->fp);
	if (frame->pc == jvm->call_stub_return)
		return frame->fp > frame->sp &&
		       range_holds(jvm->library, read_record(walk, frame->fp).pc);

	struct code_site site = find_return_site(walk, frame->pc);
	struct java_frame caller = leave_by_height(walk, frame, site.height_bytes);

	if (site.kind != SITE_COMPILED && site.kind != SITE_DEOPTIMISED)
		return site.kind != SITE_UNKNOWN;
	return is_past_copy(walk, &caller) || is_return_address(walk, caller.pc);
}

void java_frame_add_site(struct java_walk *walk, const struct code_site *site)
{
	for (uint32_t i = 0; i < site->frame_count; i++)
		add_frame(walk, walk->walker->blobs->numbers.items[site->first_frame + i]);
}

void java_frame_add_interpreted(struct java_walk *walk, struct java_method *method, uint64_t bcp)
{
	add_frame(walk,
		  java_method_frame(walk->jvm, method,
				    holds_bcp(method, bcp) ? bcp - method->code_address : NO_BCI,
				    false));
}

bool java_frame_leave_interpreter(struct java_walk *walk, struct java_frame *frame,
				  struct java_frame *caller)
{
	*caller = read_record(walk, frame->fp);
	if (is_past_copy(walk, caller))
		return true;
	if (!settle_interpreted_fp(walk, frame))
		return false;

	struct java_method *method = java_frame_find_interpreted(walk, frame->sp, frame->fp);

	if (method)
		java_frame_add_interpreted(
			walk, method, word_at(walk, frame->fp - walk->convention->bcp_slot * WORD));
	else
		add_frame(walk, walk->jvm->unknown);
	*caller = java_frame_leave_interpreted(walk, frame->fp);
	return true;
}

static bool holds_word(const struct java_walk *walk, uint64_t start, uint64_t end, uint64_t word)
{
	for (uint64_t slot = start; slot < end; slot += WORD)
		if (word_at(walk, slot) == word)
			return true;
	return false;
}

/* A stub that keeps no record may have the frame pointer of a frame that is further out. */
static bool try_stub_record(const struct java_walk *walk, const struct java_frame *frame,
			    struct java_frame *caller)
{
	if (!leave_to_native(walk, frame, caller) ||
	    java_frame_find_interpreted(walk, frame->sp, frame->fp))
		return false;
	/* The JVM calls some stubs itself. */
	if (range_holds(walk->jvm->library, caller->pc))
		return !holds_word(walk, frame->sp, frame->fp, walk->jvm->call_stub_return);
	/* The barrier at the entry of a method pushes this before its record. */
	if (caller->pc == UNSIGNED_ADDRESS_MASK) {
		*caller = read_record(walk, frame->fp + WORD);
		caller->fp = word_at(walk, frame->fp);
	}
	return java_frame_is_believable(walk, caller);
}

bool java_frame_leave_stub(const struct java_walk *walk, const struct java_frame *frame,
			   const struct code_site *site, struct java_frame *caller)
{
	if ((site->height_bytes &&
	     try_caller(walk, leave_by_height(walk, frame, site->height_bytes), caller)) ||
	    try_stub_record(walk, frame, caller))
		return true;
	for (uint64_t words = 1; words <= MAX_PUSHES; words++) {
		struct java_frame candidate = leave_by_height(walk, frame, words * WORD);

		candidate.fp = frame->fp;
		if (try_caller(walk, candidate, caller))
			return true;
	}
	return false;
}

static bool leave_continuation(struct java_walk *walk, const struct java_frame *frame,
			       struct java_frame *caller)
{
	uint32_t number;

	if (jvm_succeeds(walk->jvm, frame_table_add_marker(walk->jvm->frames,
							   "[Java frames on the heap]", &number)))
		add_frame(walk, number);
	for (uint64_t height = CONTINUATION_ENTRY_BYTES + 2 * WORD; height < SEARCH_BYTES;
	     height += WORD)
		if (try_caller(walk, leave_by_height(walk, frame, height), caller))
			return true;
	return false;
}

static bool leave_compiled(struct java_walk *walk, const struct java_frame *frame,
			   const struct code_site *site, struct java_frame *caller)
{
	struct code_site original = { SITE_UNKNOWN };

	if (site->kind == SITE_DEOPTIMISED)
		original =
			find_return_site(walk, word_at(walk, frame->sp + site->original_pc_slot));
	java_frame_add_site(walk, original.kind == SITE_COMPILED ? &original : site);
	*caller = leave_by_height(walk, frame, site->height_bytes);
	return true;
}

bool java_frame_leave(struct java_walk *walk, struct java_frame *frame, struct java_frame *caller)
{
	if (range_holds(walk->jvm->interpreter, frame->pc))
		return java_frame_leave_interpreter(walk, frame, caller);
	if (frame->pc == walk->jvm->call_stub_return)
		return leave_to_native(walk, frame, caller);

	struct code_site site = find_return_site(walk, frame->pc);

	switch (site.kind) {
	case SITE_UNKNOWN:
		return false;
	case SITE_COMPILED:
	case SITE_DEOPTIMISED:
		return leave_compiled(walk, frame, &site, caller);
	case SITE_UPCALL:
		return leave_to_native(walk, frame, caller);
	case SITE_RETURN_BARRIER:
		return leave_continuation(walk, frame, caller);
	default:
		return java_frame_leave_stub(walk, frame, &site, caller);
	}
}
