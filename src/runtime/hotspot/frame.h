/*
 * Every frame ends in a record: the caller's frame pointer, then the return address. Compiled code
 * uses the frame pointer as it likes, but its frames have a known height. The interpreter keeps the
 * frame pointer, and below the record the method, the place in it and the caller's stack pointer.
 */
#pragma once

#include "arch/signature.h"
#include "runtime/hotspot/walk.h"

#define WORD UINT64_C(8)

enum {
	/* A method has at most this many words of arguments and locals. */
	MAX_LOCALS = 1 << 16,
	/* How far a frame's record is looked for. */
	SEARCH_BYTES = 4096,
	/* What a stub with no frame may have pushed. */
	MAX_PUSHES = 16,
};

/* How the interpreter uses an architecture. Registers go by their DWARF numbers. */
struct convention {
	uint8_t bcp_slot, bcp;
	/* At a method's entry. The caller's stack pointer moved to another register in JDK 20. */
	uint8_t method, sender_sp, newer_sender_sp;
	/* Where the return address is while the stack is rearranged, on the way in and out. */
	uint8_t entry_return, exit_return;
	uint8_t exit_sender_sp;
};

struct java_frame {
	uint64_t pc, sp, fp;
	/* Where @pc was found, or 0 for a register. */
	uint64_t slot;
};

struct java_walk {
	struct java_walker *walker;
	struct jvm *jvm;
	const struct sampled_thread *thread;
	const struct convention *convention;
	bool has_link_register;
	struct managed_stack *stack;
};

/* 0 outside the copy. */
static inline uint64_t word_at(const struct java_walk *walk, uint64_t address)
{
	uint64_t word;

	return thread_stack_word(walk->thread, address, &word) ? word : 0;
}

static inline uint64_t end_of_copy(const struct java_walk *walk)
{
	return walk->thread->sp + walk->thread->stack_bytes;
}

static inline bool is_past_copy(const struct java_walk *walk, const struct java_frame *frame)
{
	return walk->thread->is_copy_full && frame->slot + WORD > end_of_copy(walk) &&
	       frame->slot < end_of_copy(walk) + MAX_LOCALS * WORD;
}

static inline bool is_just_above(uint64_t address, uint64_t base, uint64_t range_bytes)
{
	return address - base <= range_bytes && address % WORD == 0;
}

static inline struct java_frame read_record(const struct java_walk *walk, uint64_t record)
{
	return (struct java_frame){ word_at(walk, record + WORD) & UNSIGNED_ADDRESS_MASK,
				    record + 2 * WORD, word_at(walk, record), record + WORD };
}

static inline struct java_frame
leave_by_height(const struct java_walk *walk, const struct java_frame *frame, uint64_t height_bytes)
{
	return read_record(walk, frame->sp + height_bytes - 2 * WORD);
}

static inline struct code_site find_return_site(const struct java_walk *walk, uint64_t pc)
{
	return code_blobs_find_site(walk->walker->blobs, pc, true);
}

static inline bool is_return_address(const struct java_walk *walk, uint64_t pc)
{
	return range_holds(walk->jvm->interpreter, pc) || pc == walk->jvm->call_stub_return ||
	       find_return_site(walk, pc).kind != SITE_UNKNOWN;
}

static inline bool holds_bcp(const struct java_method *method, uint64_t bcp)
{
	return bcp - method->code_address < cursor_left(&method->code);
}

static inline void add_frame(struct java_walk *walk, uint32_t number)
{
	jvm_succeeds(walk->jvm, vec_push(&walk->stack->frames, number));
}

static inline bool leave_to_native(const struct java_walk *walk, const struct java_frame *frame,
				   struct java_frame *caller)
{
	*caller = read_record(walk, frame->fp);
	return is_just_above(frame->fp, frame->sp, SEARCH_BYTES);
}

/* The caller of a leaf that has changed only the stack pointer, which was @sp in the caller. */
static inline struct java_frame find_direct_caller(const struct java_walk *walk, uint64_t sp)
{
	const struct sampled_thread *thread = walk->thread;
	uint64_t pc = walk->has_link_register ? thread->registers[thread->arch->unwind->link]
					      : word_at(walk, sp - WORD);

	return (struct java_frame){ pc & UNSIGNED_ADDRESS_MASK, sp, thread->fp,
				    walk->has_link_register ? 0 : sp - WORD };
}

bool java_frame_is_believable(const struct java_walk *walk, const struct java_frame *frame);

static inline bool try_caller(const struct java_walk *walk, struct java_frame candidate,
			      struct java_frame *caller)
{
	if (!java_frame_is_believable(walk, &candidate))
		return false;
	*caller = candidate;
	return true;
}

/* Null unless there is a whole interpreted frame from @sp to @fp, whose method is known. */
struct java_method *java_frame_find_interpreted(const struct java_walk *walk, uint64_t sp,
						uint64_t fp);

void java_frame_add_site(struct java_walk *walk, const struct code_site *site);
void java_frame_add_interpreted(struct java_walk *walk, struct java_method *method, uint64_t bcp);

/* Only compiled code needs its stack pointer back. On arm64, others have it in their callee. */
struct java_frame java_frame_leave_interpreted(const struct java_walk *walk, uint64_t fp);
bool java_frame_leave_stub(const struct java_walk *walk, const struct java_frame *frame,
			   const struct code_site *site, struct java_frame *caller);

/* These add the methods of a frame, and fill in its caller if they can. */
bool java_frame_leave_interpreter(struct java_walk *walk, struct java_frame *frame,
				  struct java_frame *caller);
bool java_frame_leave(struct java_walk *walk, struct java_frame *frame, struct java_frame *caller);
/* For the frame that was interrupted. */
bool java_leaf_leave(struct java_walk *walk, struct java_frame *frame, struct java_frame *caller);
