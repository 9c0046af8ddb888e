#include "unwind/unwind.h"

#include <linux/perf_event.h>

#include "binary/binary.h"
#include "unwind/frames.h"

enum {
	KNOWN_MAPPINGS = 8,
	LOOKUPS_PER_STEP = 64,
	/* Most stacks are about this deep. */
	PREFETCH_BYTES = 3072,
	/* Frames that take no room on the stack: leaves, and those that signals interrupted. */
	SPARE_FRAMES = 16,
	/* A lazy PLT stub pushes two words before it reaches the dynamic linker. */
	STUB_MAX_PUSHES = 2,
	/* How long a frameless function without a symbol is believed to be. */
	LEAF_MAX_BYTES = 4096,
	/* A frame pointer further than this from the stack pointer holds something else. */
	FRAME_MAX_BYTES = 8 << 20
};

struct unwinder {
	struct rule_cache rules;
	VEC(struct frame) frames;
	u64_vec addresses;
};

struct walk {
	struct frames frames;
	struct rule_cache *rules;
	const struct arch_unwind *unwind;
	/* A stack returns to few mappings many times, so the caller is asked once for each. */
	struct unwind_mapping mappings[KNOWN_MAPPINGS];
	size_t mapping_count;
	struct sonde_error *error;
};

struct sonde_error *unwinder_new(struct notes *notes, struct unwinder **unwinder)
{
	*unwinder = calloc(1, sizeof(**unwinder));
	if (!*unwinder)
		return error_no_memory();
	(*unwinder)->rules.notes = notes;
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_free(&unwinder->rules);
	vec_free(&unwinder->frames);
	vec_free(&unwinder->addresses);
	free(unwinder);
}

/* Valid until the next call. */
static inline const struct unwind_mapping *find_mapping(struct walk *walk, uint64_t address)
{
	const struct unwind_sample *sample = walk->frames.sample;
	struct unwind_mapping found = { 0 };

	for (size_t i = 0; i < MIN(walk->mapping_count, KNOWN_MAPPINGS); i++)
		if (likely(address >= walk->mappings[i].start && address < walk->mappings[i].end))
			return &walk->mappings[i];
	if (!sample->find_mapping(sample->context, address, &found))
		return NULL;

	struct unwind_mapping *slot = &walk->mappings[walk->mapping_count++ % KNOWN_MAPPINGS];

	*slot = found;
	return slot;
}

/* Also takes the signature off the frame's PC, if it has one. */
static inline const struct unwind_mapping *find_frame_mapping(struct walk *walk,
							      struct frame *frame)
{
	const uint8_t *bits = walk->unwind->address_bits;

	if (!bits)
		return find_mapping(walk, frame->pc - !frame->is_exact);
	for (; *bits; bits++) {
		uint64_t stripped = frame->pc & ((UINT64_C(1) << *bits) - 1);
		const struct unwind_mapping *mapping =
			find_mapping(walk, stripped - !frame->is_exact);

		if (mapping) {
			frame->pc = stripped;
			return mapping;
		}
	}
	return NULL;
}

/* Gives @frame its rule. False if its PC is not in any code. */
static inline bool identify(struct walk *walk, struct frame *frame)
{
	const struct unwind_mapping *mapping = find_frame_mapping(walk, frame);

	if (unlikely(!mapping || walk->error))
		return false;
	walk->error = rule_cache_get(walk->rules, walk->frames.arch, mapping, frame->pc,
				     frame->is_exact, &frame->rule);
	return !walk->error;
}

/* For an address that was found by other means than an exact table. */
static bool identify_return(struct walk *walk, struct frame *frame)
{
	return identify(walk, frame) && frame->rule->is_return_site;
}

/* Each leave_*() fills in the caller of @frame, or returns false. */

static inline bool find_cfa(struct walk *walk, struct frame *frame)
{
	const struct rule *rule = frame->rule;

	if (likely(rule->cfa.kind == LOCATION_IS_REGISTER &&
		   rule->cfa.source == walk->unwind->sp)) {
		if (likely(frame->has_sp)) {
			frame->cfa = frame->sp + rule->cfa.offset;
			return true;
		}
		frame->cfa = frame->fp - rule->fp.offset;
		return rule->has_record && frame->has_fp;
	}
	return frames_evaluate(&walk->frames, frame, &rule->cfa, &frame->cfa);
}

static inline void restore_fp(struct walk *walk, const struct frame *frame, struct frame *caller)
{
	const struct rule *rule = frame->rule;

	if (rule->fp.kind == LOCATION_AT_CFA && !frame->is_exact)
		caller->has_fp =
			frames_read_word(&walk->frames, frame->cfa + rule->fp.offset, &caller->fp);
	else if (rule->fp.kind != LOCATION_UNCHANGED)
		caller->has_fp =
			frames_restore(&walk->frames, frame, walk->unwind->fp, &caller->fp);
	/*
	 * Go's tables do not mention the frame pointer. If it points into this frame, it was saved.
	 */
	else if (unlikely(rule->is_go) && frame->fp >= frame->sp && frame->fp < frame->cfa)
		caller->has_fp = frames_read_word(&walk->frames, frame->fp, &caller->fp);
}

static inline bool leave_by_locations(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct frames *frames = &walk->frames;
	const struct rule *rule = frame->rule;
	const struct location *return_address = &rule->return_address;

	if (!find_cfa(walk, frame))
		return false;
	frame->has_cfa = true;
	*caller = (struct frame){ .sp = frame->cfa,
				  .has_sp = true,
				  .fp = frame->fp,
				  .has_fp = frame->has_fp,
				  .is_exact = rule->is_signal_frame };
	if (likely(return_address->kind == LOCATION_AT_CFA)
		    ? !frames_read_word(frames, frame->cfa + return_address->offset, &caller->pc)
		    : !frames_evaluate(frames, frame, return_address, &caller->pc))
		return false;
	if (unlikely(rule->moves_sp) &&
	    !frames_restore(frames, frame, walk->unwind->sp, &caller->sp))
		return false;
	restore_fp(walk, frame, caller);

	/* Only a signal handler can be on a stack that lies above its caller's. */
	if (caller->sp < frame->sp ? !rule->is_signal_frame
				   : caller->sp == frame->sp && caller->pc == frame->pc)
		return false;
	return unlikely(rule->needs_proof) ? identify_return(walk, caller) : identify(walk, caller);
}

static bool leave_by_record(struct walk *walk, const struct frame *frame, struct frame *caller)
{
	struct frames *frames = &walk->frames;
	uint64_t word_bytes = frames->arch->word_bytes;

	if (!frame->has_fp || frame->fp & (word_bytes - 1))
		return false;
	/* Go moves between stacks, so there a distant record is real, though out of reach. */
	if (frame->fp - frame->sp > FRAME_MAX_BYTES) {
		frames->missed_stack |= frame->rule->is_go;
		return false;
	}
	*caller = (struct frame){ .sp = frame->fp + 2 * word_bytes,
				  .has_sp = walk->unwind->link == ARCH_NO_REGISTER,
				  .has_fp = true };
	return frames_read_word(frames, frame->fp + word_bytes, &caller->pc) &&
	       frames_read_word(frames, frame->fp, &caller->fp) && identify_return(walk, caller);
}

/* Leaves a function that has saved nothing, and has pushed @words since it was called. */
static bool leave_frameless(struct walk *walk, const struct frame *frame, unsigned int words,
			    struct frame *caller)
{
	struct frames *frames = &walk->frames;
	uint64_t word_bytes = frames->arch->word_bytes;

	*caller = (struct frame){
		.sp = frame->sp, .has_sp = frame->has_sp, .fp = frame->fp, .has_fp = frame->has_fp
	};
	if (walk->unwind->link != ARCH_NO_REGISTER)
		return frame->is_exact &&
		       frames_register(frames, frame, walk->unwind->link, &caller->pc) &&
		       identify_return(walk, caller);
	caller->sp += (words + 1) * word_bytes;
	return frames_read_word(frames, caller->sp - word_bytes, &caller->pc) &&
	       identify_return(walk, caller);
}

static bool leave_stub(struct walk *walk, struct frame *frame, struct frame *caller)
{
	/* What a stub pushes is never the address of code. */
	for (unsigned int words = 0; words <= STUB_MAX_PUSHES; words++) {
		if (leave_frameless(walk, frame, words, caller)) {
			/*
			 * On arm64 the first stub pushes too, so the caller's record is the safer
			 * guide.
			 */
			if (walk->unwind->link != ARCH_NO_REGISTER && caller->rule->has_record)
				caller->has_sp = false;
			frame->has_cfa = true;
			return true;
		}
	}
	return false;
}

/* Whether @caller's last call went straight to an address from @first to @last. */
static bool calls_into(const struct frame *caller, uint64_t first, uint64_t last)
{
	uint64_t target = caller->pc + caller->rule->call_displacement;

	return caller->rule->follows_direct_call && target >= first && target <= last;
}

/*
 * Whether @direct, from the link register or the top of the stack, is the true caller of @frame and
 * not left over from an earlier call. @recorded is the caller by the frame pointer, or null.
 */
static bool is_direct_caller(struct walk *walk, const struct frame *frame,
			     const struct frame *direct, const struct frame *recorded)
{
	const struct rule *rule = frame->rule;
	bool has_symbol = rule->bytes_after;
	uint64_t start =
		frame->pc - (has_symbol ? rule->bytes_before : MIN(frame->pc, LEAF_MAX_BYTES));

	if (recorded && recorded->pc == direct->pc)
		return false;
	/* A call that has returned leaves the link register pointing into the function itself. */
	if (walk->unwind->link != ARCH_NO_REGISTER) {
		const struct unwind_mapping *mapping = find_mapping(walk, frame->pc);

		if (has_symbol)
			return direct->pc <= start || direct->pc > frame->pc + rule->bytes_after;
		if (direct->pc < mapping->start || direct->pc > mapping->end)
			return true;
	}
	if (!calls_into(direct, start, has_symbol ? start : frame->pc))
		return false;

	uint64_t target = direct->pc + direct->rule->call_displacement;

	return !(direct->pc > target && direct->pc <= frame->pc) &&
	       !(recorded && calls_into(recorded, target, frame->pc));
}

/* The symbol of the code that @frame is in, and that code's address in its binary. May be null. */
static const struct symbol *find_symbol(struct walk *walk, const struct frame *frame,
					uint64_t *address)
{
	uint64_t code = frame->pc - !frame->is_exact;
	const struct unwind_mapping *mapping = find_mapping(walk, code);

	if (!mapping->binary ||
	    !binary_address(mapping->binary, code, mapping->start, mapping->file_offset, address))
		return NULL;
	return binary_find_symbol(mapping->binary, *address, 0);
}

/*
 * When the frame pointer was not sampled and no callee has saved it, the record that it points at
 * is the nearest one above that returns to a direct call of this very function.
 */
static void search_for_record(struct walk *walk, struct frame *frame)
{
	uint64_t word_bytes = walk->frames.arch->word_bytes, address;
	const struct symbol *symbol = find_symbol(walk, frame, &address);
	struct frame caller = { 0 };

	if (!symbol)
		return;

	uint64_t start = frame->pc - !frame->is_exact - (address - symbol->start);

	for (frame->fp = frame->sp;
	     frames_read_word(&walk->frames, frame->fp + word_bytes, &caller.pc);
	     frame->fp += word_bytes) {
		frame->has_fp = identify_return(walk, &caller) && calls_into(&caller, start, start);
		if (frame->has_fp)
			return;
	}
}

/* Interpreters name their functions to profilers through code that, on x86, keeps no record. */
static bool is_trampoline(struct walk *walk, const struct frame *frame)
{
	const struct unwind_sample *sample = walk->frames.sample;

	if (!sample->is_called_by_trampoline || frame->is_exact || frame->fp == frame->sp ||
	    walk->unwind->link != ARCH_NO_REGISTER || frame[-1].rule->kind != RULE_LOCATIONS ||
	    !find_mapping(walk, frame->pc - 1)->is_anonymous)
		return false;

	uint64_t address;
	const struct symbol *symbol = find_symbol(walk, frame - 1, &address);

	return symbol && sample->is_called_by_trampoline(symbol->name);
}

static bool leave_without_table(struct walk *walk, const struct frame *frame, struct frame *caller)
{
	if (is_trampoline(walk, frame))
		return leave_frameless(walk, frame, 1, caller);

	bool has_record = leave_by_record(walk, frame, caller);
	struct frame direct;

	/*
	 * An interrupted function may have no record, or none yet: then this one is its caller's.
	 */
	if (!frame->is_exact || !leave_frameless(walk, frame, 0, &direct) ||
	    !is_direct_caller(walk, frame, &direct, has_record ? caller : NULL))
		return has_record;
	*caller = direct;
	/* A link register does not tell how much the function has pushed. */
	caller->has_sp &= walk->unwind->link == ARCH_NO_REGISTER;
	return true;
}

static inline bool leave(struct walk *walk, struct frame *frame, struct frame *caller)
{
	if (unlikely(!frame->has_fp) && walk->frames.sample->has_only_pc_and_sp &&
	    frame->rule->has_record && frame->rule->cfa.source == walk->unwind->fp)
		search_for_record(walk, frame);
	walk->frames.missed_stack = false;
	walk->frames.lookups_left = LOOKUPS_PER_STEP;
	if (likely(frame->rule->kind == RULE_LOCATIONS))
		return leave_by_locations(walk, frame, caller);
	if (frame->rule->kind == RULE_FRAME_POINTER)
		return leave_without_table(walk, frame, caller);
	return frame->rule->kind == RULE_STUB && leave_stub(walk, frame, caller);
}

/*
 * Where the return address of the record at @fp is in the kernel's chain, or 0. The kernel began at
 * the sampled frame pointer, and its steps are retraced here until one arrives at @fp.
 */
static size_t find_in_kernel_chain(struct walk *walk, uint64_t fp)
{
	struct frames *frames = &walk->frames;
	uint64_t record = frames->items[0].fp;

	for (size_t i = 1; i < frames->sample->kernel_chain_count; i++) {
		uint64_t listed = frames_sample_value(frames, frames->sample->kernel_chain, i),
			 stored;

		if (record == fp)
			return i;
		/* The kernel strips signatures, which leave the low half of an address alone. */
		if (frames_read_word(frames, record + frames->arch->word_bytes, &stored) &&
		    (uint32_t)stored != (uint32_t)listed)
			break;
		if (!frames_read_word(frames, record, &record))
			break;
	}
	return 0;
}

static bool keeps_record(const struct frame *frame)
{
	const struct rule *rule = frame->rule;

	if (rule->kind == RULE_FRAME_POINTER)
		return true;
	return rule->has_record && (!frame->has_cfa || frame->fp == frame->cfa + rule->fp.offset);
}

/* Goes on past the end of the copy, for as long as each frame is known to keep a record. */
static void follow_kernel_chain(struct walk *walk)
{
	struct frames *frames = &walk->frames;
	const struct unwind_sample *sample = frames->sample;
	struct frame *frame = &frames->items[frames->count - 1];
	size_t i = frame->has_fp && frames->items[0].has_fp ? find_in_kernel_chain(walk, frame->fp)
							    : 0;

	for (; i && i < sample->kernel_chain_count && keeps_record(frame); i++, frames->count++) {
		*++frame = (struct frame){ .pc = frames_sample_value(frames, sample->kernel_chain,
								     i) };
		if (!identify_return(walk, frame))
			break;
	}
}

/* A chain of frame records ends in a null pointer. Elsewhere a null one means nothing. */
static bool is_root(const struct frames *frames, const struct frame *frame)
{
	if (frame->rule->kind != RULE_FRAME_POINTER)
		return frame->rule->kind == RULE_ROOT;
	return frame->has_fp && !frame->fp && frame > frames->items &&
	       (frame->rule->is_go || frame[-1].rule->kind == RULE_FRAME_POINTER);
}

/* A signal interrupted @frame, and its handler ran elsewhere: no larger copy would hold both. */
static bool is_on_another_stack(const struct frames *frames, const struct frame *frame)
{
	return frame > frames->items && frame->is_exact &&
	       frame->sp - frames->stack_start > frames->sample->stack_bytes;
}

static enum unwind_end walk_frames(struct walk *walk, size_t limit)
{
	struct frames *frames = &walk->frames;
	struct frame *frame = frames->items;

	if (!identify(walk, frame))
		return UNWIND_NO_INFORMATION;
	for (; frames->count < limit && leave(walk, frame, frame + 1); frame++)
		frames->count++;
	if (is_root(frames, frame))
		return UNWIND_ROOT;
	if (!frames->missed_stack)
		return UNWIND_NO_INFORMATION;
	follow_kernel_chain(walk);
	if (is_root(frames, &frames->items[frames->count - 1]))
		return UNWIND_ROOT;
	return is_on_another_stack(frames, frame) ? UNWIND_NO_INFORMATION : UNWIND_OUT_OF_STACK;
}

static size_t list_addresses(const struct walk *walk, uint64_t *addresses)
{
	const struct frames *frames = &walk->frames;

	for (size_t i = 0; i < frames->count; i++) {
		const struct frame *frame = &frames->items[i];

		addresses[i] = (frame->pc & ~(uint64_t)walk->unwind->mode_mask) +
			       (i && (frame->is_exact || frame->rule->is_signal_frame));
	}
	return frames->count;
}

/* Each load of a walk waits for the one before, and the copy is seldom in the cache. */
static void prefetch_stack(const struct unwind_sample *sample)
{
	size_t size_bytes = MIN(sample->stack_bytes, PREFETCH_BYTES);

	for (size_t offset = 0; offset < size_bytes; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const uint8_t *)sample->stack + offset);
}

struct sonde_error *unwinder_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
				  struct unwind_chain *chain)
{
	const struct arch *arch = sample->arch;

	*chain = (struct unwind_chain){ .end = UNWIND_ROOT };
	if (sample->register_abi == PERF_SAMPLE_REGS_ABI_NONE)
		return NULL;
	chain->end = UNWIND_NO_INFORMATION;
	if (arch && arch->word_bytes == 8 && sample->register_abi == PERF_SAMPLE_REGS_ABI_32)
		arch = arch->compat;
	if (!arch || !arch->unwind)
		return NULL;

	size_t limit = sample->stack_bytes / arch->word_bytes + SPARE_FRAMES;

	TRY(vec_reserve(&unwinder->frames, limit + sample->kernel_chain_count));
	TRY(vec_reserve(&unwinder->addresses, limit + sample->kernel_chain_count));

	struct frame *leaf = unwinder->frames.items;
	struct walk walk = {
		.frames = { .sample = sample, .arch = arch, .items = leaf, .count = 1 },
		.rules = &unwinder->rules,
		.unwind = arch->unwind,
	};

	prefetch_stack(sample);
	*leaf = (struct frame){ .is_exact = true };
	if (!frames_sampled_register(&walk.frames, arch->unwind->pc, &leaf->pc))
		return NULL;
	leaf->has_sp = frames_sampled_register(&walk.frames, arch->unwind->sp, &leaf->sp);
	leaf->has_fp = frames_sampled_register(&walk.frames, arch->unwind->fp, &leaf->fp);
	walk.frames.stack_start = leaf->sp;
	if (leaf->has_sp)
		chain->end = walk_frames(&walk, limit);
	chain->addresses = unwinder->addresses.items;
	chain->count = list_addresses(&walk, unwinder->addresses.items);
	return walk.error;
}
