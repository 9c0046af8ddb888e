#include "runtime/v8/frames.h"

#include "base/clock.h"
#include "os/jit_file.h"

/* Below the frame pointer. */
enum {
	/* The context in a function's frame. Other frames have twice their type there. */
	SLOT_TYPE = 8,
	SLOT_CLOSURE = 16,
	/* In interpreted and baseline frames. In others these two hold anything, however old. */
	SLOT_BYTECODE = 32,
	SLOT_OFFSET = 40,
};

enum {
	RECORD_BYTES = 2 * V8_WORD_BYTES,
	MAX_FRAME_TYPE = 63,
	/* How much a builtin with no frame is believed to push. */
	MAX_PUSHED_WORDS = 32,
	MAX_INTERPRETER_RETURNS = 64,
};

/* 0 for a function's frame. */
static uint64_t frame_type(const struct v8_walk *walk, uint64_t fp)
{
	uint64_t word = v8_stack_word(walk, fp - SLOT_TYPE);

	return v8_is_pointer(word) || word / 2 > MAX_FRAME_TYPE ? 0 : word / 2;
}

static struct v8_frame_slots read_slots(const struct v8_walk *walk, uint64_t fp)
{
	if (!v8_is_pointer(v8_stack_word(walk, fp - SLOT_TYPE)))
		return (struct v8_frame_slots){ 0 };
	return (struct v8_frame_slots){ v8_stack_word(walk, fp - SLOT_CLOSURE),
					v8_stack_word(walk, fp - SLOT_BYTECODE) };
}

bool v8_may_be_frame(const struct v8_walk *walk, uint64_t fp)
{
	return frame_type(walk, fp) || v8_is_pointer(read_slots(walk, fp).closure);
}

static struct v8_hint read_hint(const struct v8_walk *walk, uint64_t closure)
{
	struct v8_known_hint *known = &walk->v8->hints[closure % V8_HINT_SLOTS];

	if (known->closure != closure || known->read_ns < walk->thread->time_ns)
		*known = (struct v8_known_hint){ closure, clock_monotonic_ns(),
						 v8_read_hint(&walk->v8->heap, closure) };
	return known->hint;
}

static bool is_contradicted(const struct v8_walk *walk, const struct v8_code *code,
			    uint64_t closure)
{
	uint64_t shared = read_hint(walk, closure).shared;

	return shared && shared != code->function.shared;
}

static struct sonde_error *add_unknown(struct v8_walk *walk)
{
	return vec_push(&walk->stack->frames, walk->v8->codes.unknown);
}

/* @position counts from the pointer to the array. */
static struct sonde_error *add_interpreted(struct v8_walk *walk, struct v8_code *code,
					   uint64_t position)
{
	uint64_t first = walk->v8->layout.at[V8_BYTECODE_DATA] - 1;
	bool is_inside =
		position + 1 >= first && position + 1 < code->range.end - code->range.start;

	return v8_code_add_frames(&walk->v8->codes, code,
				  is_inside ? MAX(position, first) - first : V8_NO_OFFSET,
				  &walk->stack->frames);
}

static uint64_t saved_position(const struct v8_walk *walk, uint64_t fp)
{
	uint64_t word = v8_stack_word(walk, fp - SLOT_OFFSET);

	return v8_is_integer(word) ? (uint32_t)v8_integer(word) : 0;
}

/* A frame whose code is a builtin is an interpreted function's, or else the builtin's own. */
static struct sonde_error *name_builtin(struct v8_walk *walk, struct v8_frame frame)
{
	struct v8 *v8 = walk->v8;
	struct v8_frame_slots slots = read_slots(walk, frame.fp);
	bool is_interpreter = index_map_find(&v8->interpreter_returns, frame.pc);
	struct v8_hint hint = { 0 };
	struct v8_code *code;

	if (!v8_is_pointer(slots.bytecode))
		return NULL;
	if (!is_interpreter && (hint = read_hint(walk, slots.closure)).is_builtin)
		return NULL;
	TRY(v8_find_bytecode(&v8->codes, walk->thread, slots, &code));
	if (!code || (!is_interpreter && hint.shared != code->function.shared))
		return add_unknown(walk);
	if (!is_interpreter && !walk->is_tentative &&
	    v8->interpreter_returns.count < MAX_INTERPRETER_RETURNS)
		TRY(index_map_set(&v8->interpreter_returns, frame.pc, 0));
	return add_interpreted(walk, code, saved_position(walk, frame.fp));
}

/* @closure is that of the code's own frame, or 0. */
static struct sonde_error *add_compiled(struct v8_walk *walk, struct v8_code *code,
					uint64_t address, uint64_t closure)
{
	/* Code that was first seen after the sample may have taken the place of other code. */
	if (!code || (code->kind != V8_STUB && code->found_ns > walk->thread->time_ns &&
		      is_contradicted(walk, code, closure)))
		return add_unknown(walk);
	return v8_code_add_frames(&walk->v8->codes, code, address - code->range.start,
				  &walk->stack->frames);
}

static bool is_wasm(const struct v8_walk *walk, uint64_t fp)
{
	return frame_type(walk, fp) == walk->v8->layout.at[V8_FRAME_WASM];
}

static struct sonde_error *add_wasm(struct v8_walk *walk)
{
	struct v8 *v8 = walk->v8;

	if (!v8->wasm) {
		TRY(frame_table_add_marker(v8->reader.frames, "[WebAssembly]", &v8->wasm));
		v8->has_named_wasm = jit_process_writes_names(v8->reader.image.pid);
	}
	return vec_push(&walk->stack->frames, v8->wasm);
}

/*
 * The caller by the frame's record. Its PC is 0 if it is past the copy, and all is 0 if it is bad.
 */
static struct v8_frame find_caller(const struct v8_walk *walk, struct v8_frame frame)
{
	const uint32_t *at = walk->v8->layout.at;
	struct v8_frame caller = { v8_strip(walk, v8_stack_word(walk, frame.fp + V8_WORD_BYTES)),
				   frame.fp + RECORD_BYTES, v8_stack_word(walk, frame.fp) };
	uint64_t type = frame_type(walk, frame.fp);

	if (frame.fp < frame.sp || frame.fp % V8_WORD_BYTES ||
	    (!caller.pc && !walk->thread->is_copy_full))
		return (struct v8_frame){ 0 };
	/* Where C++ enters on arm64, x19 to x28 and d8 to d15 are saved above the record. */
	if (walk->thread->arch == &arch_arm64 &&
	    (type == at[V8_FRAME_ENTRY] || type == at[V8_FRAME_CONSTRUCT_ENTRY]))
		caller.sp += UINT64_C(18) * V8_WORD_BYTES;
	return caller;
}

/* The step has the frames from @first on. */
static struct sonde_error *push_step(struct v8_walk *walk, struct v8_frame frame,
				     struct v8_frame caller, size_t first)
{
	struct managed_stack *stack = walk->stack;

	/*
	 * No sample is at that PC, so the native frame stays, and has its name from the perf map.
	 */
	if (walk->v8->has_named_wasm && is_wasm(walk, frame.fp))
		frame.pc = 1;
	return vec_push(&stack->steps,
			(struct managed_step){ frame.pc, frame.sp, frame.fp, caller.pc, caller.sp,
					       caller.fp, first, stack->frames.count - first });
}

struct sonde_error *v8_add_step(struct v8_walk *walk, struct v8_frame frame)
{
	uint64_t closure = read_slots(walk, frame.fp).closure;
	size_t first = walk->stack->frames.count;
	struct v8_code *code;

	if (is_wasm(walk, frame.fp)) {
		TRY(add_wasm(walk));
	} else if (v8_regions_find(&walk->v8->regions, frame.pc) == V8_BUILTINS) {
		TRY(name_builtin(walk, frame));
	} else if (!frame_type(walk, frame.fp)) {
		TRY(v8_find_machine_code(&walk->v8->codes, walk->thread, frame.pc - 1, closure,
					 &code));
		/* With --interpreted-frames-native-stack, each function has its own interpreter. */
		if (code && code->kind == V8_STUB)
			TRY(name_builtin(walk, frame));
		else
			TRY(add_compiled(walk, code, frame.pc - 1, closure));
	}
	return push_step(walk, frame, find_caller(walk, frame), first);
}

/* The caller of a leaf with no frame, if the return address is in that register or stack slot. */
static struct v8_frame direct_caller(const struct v8_walk *walk, uint8_t return_register,
				     unsigned int pushed_words)
{
	const struct sampled_thread *thread = walk->thread;
	uint64_t slot = thread->sp + (uint64_t)pushed_words * V8_WORD_BYTES;

	if (return_register != ARCH_NO_REGISTER)
		return (struct v8_frame){ v8_strip(walk, thread->registers[return_register]),
					  thread->sp, thread->fp };
	return (struct v8_frame){ v8_strip(walk, v8_stack_word(walk, slot)), slot + V8_WORD_BYTES,
				  thread->fp };
}

/* Sets *@caller to @candidate if that is the compiled code whose frame the leaf runs in. */
static struct sonde_error *try_owner(struct v8_walk *walk, struct v8_frame candidate,
				     bool is_likely, struct v8_frame *caller)
{
	struct v8_frame_slots slots = read_slots(walk, candidate.fp);
	struct v8_code *code;

	if (caller->pc || v8_regions_find(&walk->v8->regions, candidate.pc) != V8_GENERATED)
		return NULL;
	TRY(v8_find_machine_code(&walk->v8->codes, walk->thread, candidate.pc - 1, slots.closure,
				 &code));
	if (!code || code->kind == V8_STUB || candidate.pc == code->range.start)
		return NULL;
	if (code->kind == V8_BASELINE
		    ? code->bytecode == slots.bytecode
		    : is_likely || read_hint(walk, slots.closure).shared == code->function.shared)
		*caller = candidate;
	return NULL;
}

/* A builtin with no frame may push some words, or hold its return address to shift arguments. */
static struct sonde_error *find_owner(struct v8_walk *walk, struct v8_frame *caller)
{
	const struct sampled_thread *thread = walk->thread;
	const struct arch_unwind *unwind = thread->arch->unwind;
	uint64_t word_count = MIN((thread->fp - thread->sp) / V8_WORD_BYTES, MAX_PUSHED_WORDS);

	TRY(try_owner(walk, direct_caller(walk, unwind->link, 0), true, caller));
	for (unsigned int number = 0; number < unwind->register_count; number++)
		TRY(try_owner(walk, direct_caller(walk, number, 0), false, caller));
	for (unsigned int words = 0; words < word_count; words++)
		TRY(try_owner(walk, direct_caller(walk, ARCH_NO_REGISTER, words), false, caller));
	return NULL;
}

static uint64_t read_register(const struct v8_walk *walk, enum v8_constant name)
{
	uint32_t number = walk->v8->layout.at[name];

	return number < ARCH_MAX_REGISTERS ? walk->thread->registers[number] : 0;
}

/*
 * Most builtins have no frame, and run in that of the function that called them. If that function
 * is compiled, this sets *@caller. If it is interpreted, it is named here.
 */
static struct sonde_error *name_builtin_leaf(struct v8_walk *walk, struct v8_frame *caller)
{
	struct v8 *v8 = walk->v8;
	const struct sampled_thread *thread = walk->thread;
	struct v8_frame_slots slots = read_slots(walk, thread->fp);
	struct v8_frame direct = direct_caller(walk, thread->arch->unwind->link, 0);
	uint64_t position = saved_position(walk, thread->fp);
	/* Between calls, the interpreter has its position only in a register. */
	bool is_interpreting = position &&
			       slots.bytecode == read_register(walk, V8_REGISTER_BYTECODE) &&
			       v8_regions_find(&v8->regions, direct.pc) != V8_GENERATED;
	struct v8_code *code = NULL;

	if (!v8_is_pointer(slots.closure) ||
	    (!is_interpreting && read_hint(walk, slots.closure).is_builtin))
		return NULL;
	if (!is_interpreting)
		TRY(find_owner(walk, caller));
	if (caller->pc)
		return NULL;
	/* The frame is still being made. */
	if (thread->fp - thread->sp < SLOT_OFFSET)
		return NULL;
	if (v8_is_pointer(slots.bytecode))
		TRY(v8_find_bytecode(&v8->codes, thread, slots, &code));
	if (!code || (!is_interpreting && is_contradicted(walk, code, slots.closure)))
		return add_unknown(walk);

	uint64_t current = read_register(walk, V8_REGISTER_OFFSET);

	if (is_interpreting && current + 1 >= v8->layout.at[V8_BYTECODE_DATA] &&
	    current + 1 < code->range.end - code->range.start)
		position = current;
	return add_interpreted(walk, code, position);
}

/* Sets *@caller if the code has not made its frame yet, or has left it. */
static struct sonde_error *name_compiled_leaf(struct v8_walk *walk, struct v8_frame *caller)
{
	const struct sampled_thread *thread = walk->thread;
	uint64_t closure = read_slots(walk, thread->fp).closure;
	struct v8_code *code;

	TRY(v8_find_machine_code(&walk->v8->codes, thread, thread->pc, closure, &code));
	if (!code)
		return frame_type(walk, thread->fp) ? NULL : add_unknown(walk);
	vec_for_each (span, &code->frameless) {
		struct v8_frame direct =
			direct_caller(walk, span->return_register, span->pushed_words);
		uint64_t offset = thread->pc - code->range.start;

		if (offset >= span->first && offset <= span->last && v8_owns(walk, direct.pc)) {
			*caller = direct;
			return add_compiled(walk, code, thread->pc, 0);
		}
	}
	if (code->kind == V8_STUB)
		return name_builtin_leaf(walk, caller);
	return add_compiled(walk, code, thread->pc, closure);
}

struct sonde_error *v8_add_leaf_step(struct v8_walk *walk)
{
	const struct sampled_thread *thread = walk->thread;
	struct v8_frame frame = { thread->pc, thread->sp, thread->fp }, caller = { 0 };

	if (is_wasm(walk, frame.fp))
		TRY(add_wasm(walk));
	else if (v8_regions_find(&walk->v8->regions, frame.pc) == V8_BUILTINS)
		TRY(name_builtin_leaf(walk, &caller));
	else
		TRY(name_compiled_leaf(walk, &caller));
	return push_step(walk, frame, caller.pc ? caller : find_caller(walk, frame), 0);
}
