/* Each leave_*() fills in the caller of @frame, or returns false. */
#include "unwind/walk.h"

enum {
	LOOKUPS_PER_STEP = 64,
	/* A lazy PLT stub pushes two words before it reaches the dynamic linker. */
	STUB_MAX_PUSHES = 2,
	/* How long a frameless function without a symbol is believed to be. */
	LEAF_MAX_BYTES = 4096,
	/* How large a frame that keeps its own address in the red zone is believed to be. */
	RED_ZONE_FRAME_MAX_BYTES = 4096,
	USER_ADDRESS_BITS = 56
};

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
	return unlikely(rule->needs_proof) ? walk_identify_return(walk, caller)
					   : walk_identify(walk, caller);
}

/*
 * The table takes the frame's address from below the stack pointer, which the copy lacks. Code that
 * keeps it there moves its stack pointer as it runs, and has it in its frame as well, for its
 * epilogue. That is the nearest word which points a little way up, to a return address.
 */
static bool leave_by_red_zone(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct frames *frames = &walk->frames;
	bool is_left = false;
	uint64_t word;

	for (uint64_t slot = frame->sp; !is_left && slot - frame->sp < RED_ZONE_FRAME_MAX_BYTES &&
					frames_read_word(frames, slot, &word);
	     slot += frames->arch->word_bytes) {
		if (word - slot > RED_ZONE_FRAME_MAX_BYTES)
			continue;
		frames->red_zone_stand_in = slot;
		frames->lookups_left = LOOKUPS_PER_STEP;
		is_left = leave_by_locations(walk, frame, caller) && caller->rule->is_return_site;
	}
	frames->red_zone_stand_in = 0;
	frames->missed_stack = false;
	return is_left;
}

/* Null, or a pattern such as 0xdeaddeaddeaddead, where no code can be. */
static bool is_no_address(uint64_t word)
{
	return !word || word >> USER_ADDRESS_BITS;
}

/* Assembly often moves the stack pointer and leaves its table as it was. Changes nothing if not. */
static bool leave_by_code(struct walk *walk, struct frame *frame, struct frame *caller)
{
	struct frames *frames = &walk->frames;
	const struct unwind_mapping *mapping =
		walk_find_mapping(walk, frame->pc - !frame->is_exact);
	struct rule_key key = rule_key_at(frames->arch, mapping, frame->pc, frame->is_exact);
	struct frame by_table = *frame, found = { 0 };
	uint64_t address;

	key.ignores_tables = true;
	walk->error = rule_cache_get(walk->rules, frames->arch, mapping, key, &frame->rule);
	frames->missed_stack = false;
	frames->lookups_left = LOOKUPS_PER_STEP;
	frame->has_cfa = false;
	if (!walk->error && frame->rule->kind == RULE_LOCATIONS &&
	    leave_by_locations(walk, frame, &found)) {
		*caller = found;
		return true;
	}
	/* Some fibers start so. One source alone could have hit on any other such word. */
	walk->has_no_return =
		frame->has_cfa && by_table.has_cfa && frame->cfa == by_table.cfa &&
		frames_read_word(frames, frame->cfa - frames->arch->word_bytes, &address) &&
		is_no_address(address);
	*frame = by_table;
	return false;
}

/* The locations have led nowhere or, if @is_left, to an address that follows no call. */
static bool leave_in_doubt(struct walk *walk, struct frame *frame, struct frame *caller,
			   bool is_left)
{
	const struct frames *frames = &walk->frames;
	const struct rule *rule = frame->rule;

	if (walk->error || !walk->unwind->can_check_tables || rule->lacks_table ||
	    rule->is_signal_frame)
		return is_left;
	if (!is_left && frames->missed_red_zone)
		return leave_by_red_zone(walk, frame, caller);
	/* Nothing is wrong with a table that only leads beyond the copy. */
	if (!is_left && frames->missed_stack &&
	    (!frame->has_cfa || frame->cfa - frame->sp <= FRAME_MAX_BYTES))
		return false;
	return leave_by_code(walk, frame, caller) || is_left;
}

static inline bool leave_by_rule(struct walk *walk, struct frame *frame, struct frame *caller)
{
	bool is_left = leave_by_locations(walk, frame, caller);

	return likely(is_left && caller->rule->is_return_site) ||
	       leave_in_doubt(walk, frame, caller, is_left);
}

static bool leave_by_record(struct walk *walk, const struct frame *frame, struct frame *caller)
{
	struct frames *frames = &walk->frames;
	uint64_t word_bytes = frames->arch->word_bytes;

	if (!frame->has_fp || frame->fp & (word_bytes - 1))
		return false;
	/* Go moves between stacks, so there a distant record is real. */
	if (frame->fp - frame->sp > FRAME_MAX_BYTES && !frame->rule->is_go)
		return false;
	*caller = (struct frame){ .sp = frame->fp + 2 * word_bytes,
				  .has_sp = walk->unwind->link == ARCH_NO_REGISTER,
				  .has_fp = true };
	return frames_read_word(frames, frame->fp + word_bytes, &caller->pc) &&
	       frames_read_word(frames, frame->fp, &caller->fp) &&
	       walk_identify_return(walk, caller);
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
		       walk_identify_return(walk, caller);
	caller->sp += (words + 1) * word_bytes;
	return frames_read_word(frames, caller->sp - word_bytes, &caller->pc) &&
	       walk_identify_return(walk, caller);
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
		const struct unwind_mapping *mapping = walk_find_mapping(walk, frame->pc);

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

/*
 * When the frame pointer was not sampled and no callee has saved it, the record that it points at
 * is the nearest one above that returns to a direct call of this very function.
 */
static void search_for_record(struct walk *walk, struct frame *frame)
{
	uint64_t word_bytes = walk->frames.arch->word_bytes, address;
	const struct symbol *symbol = walk_find_symbol(walk, frame, &address);
	struct frame caller = { 0 };

	if (!symbol)
		return;

	uint64_t start = frame->pc - !frame->is_exact - (address - symbol->start);

	for (frame->fp = frame->sp;
	     frames_read_word(&walk->frames, frame->fp + word_bytes, &caller.pc);
	     frame->fp += word_bytes) {
		frame->has_fp =
			walk_identify_return(walk, &caller) && calls_into(&caller, start, start);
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
	    !walk_find_mapping(walk, frame->pc - 1)->is_anonymous)
		return false;

	uint64_t address;
	const struct symbol *symbol = walk_find_symbol(walk, frame - 1, &address);

	return symbol && sample->is_called_by_trampoline(symbol->name);
}

/* If @caller called a function that has a table, the record that led to it is that function's. */
static bool skips_a_frame(struct walk *walk, const struct frame *frame, const struct frame *caller)
{
	struct frame callee = { .pc = caller->pc + caller->rule->call_displacement,
				.is_exact = true };

	return frame->rule->lacks_table && !frame->rule->is_go && walk->unwind->can_check_tables &&
	       caller->rule->follows_direct_call && walk_identify(walk, &callee) &&
	       callee.rule->kind == RULE_LOCATIONS && !callee.rule->lacks_table;
}

static bool leave_without_table(struct walk *walk, struct frame *frame, struct frame *caller)
{
	if (is_trampoline(walk, frame))
		return leave_frameless(walk, frame, 1, caller);

	bool has_record = leave_by_record(walk, frame, caller);
	struct frame direct;

	if (!has_record && !walk->frames.missed_stack && walk_has_false_record(walk, frame))
		return leave_by_code(walk, frame, caller);
	/*
	 * An interrupted function may have no record, or none yet: then this one is its caller's.
	 */
	if (!frame->is_exact || !leave_frameless(walk, frame, 0, &direct) ||
	    !is_direct_caller(walk, frame, &direct, has_record ? caller : NULL))
		return has_record && !skips_a_frame(walk, frame, caller);
	*caller = direct;
	/* A link register does not tell how much the function has pushed. */
	caller->has_sp &= walk->unwind->link == ARCH_NO_REGISTER;
	return true;
}

static bool is_step_of(const struct managed_step *step, const struct frame *frame)
{
	if (step->pc != frame->pc)
		return false;
	if (step->fp && frame->has_fp)
		return step->fp == frame->fp;
	return frame->has_sp ? step->sp == frame->sp : step->sp >= frame->sp;
}

static const struct managed_step *take_step(struct walk *walk, const struct frame *frame)
{
	const struct managed_stack *managed = walk->frames.sample->managed;

	for (size_t i = walk->next_step; i < managed->steps.count; i++) {
		if (is_step_of(&managed->steps.items[i], frame)) {
			walk->next_step = i + 1;
			return &managed->steps.items[i];
		}
	}
	return NULL;
}

static bool leave_by_step(struct walk *walk, const struct frame *frame, struct frame *caller)
{
	const struct managed_step *step = frame->step;

	if (!step || !step->caller_pc)
		return false;
	*caller = (struct frame){ .pc = step->caller_pc,
				  .sp = step->caller_sp,
				  .has_sp = true,
				  .fp = step->caller_fp,
				  .has_fp = step->caller_fp };
	return walk_identify(walk, caller);
}

static inline bool leave(struct walk *walk, struct frame *frame, struct frame *caller)
{
	if (unlikely(walk->frames.sample->managed)) {
		frame->step = take_step(walk, frame);
		if (walk_is_managed(walk, frame))
			return leave_by_step(walk, frame, caller);
	}
	if (unlikely(!frame->has_fp) && walk->frames.sample->has_only_pc_and_sp &&
	    frame->rule->has_record && frame->rule->cfa.source == walk->unwind->fp)
		search_for_record(walk, frame);
	walk->frames.missed_stack = walk->frames.missed_red_zone = walk->has_no_return = false;
	walk->frames.lookups_left = LOOKUPS_PER_STEP;
	if (likely(frame->rule->kind == RULE_LOCATIONS))
		return leave_by_rule(walk, frame, caller);
	if (frame->rule->kind == RULE_FRAME_POINTER)
		return leave_without_table(walk, frame, caller);
	return frame->rule->kind == RULE_STUB && leave_stub(walk, frame, caller);
}

void walk_outwards(struct walk *walk, size_t limit)
{
	struct frames *frames = &walk->frames;

	for (struct frame *frame = frames->items;
	     frames->count < limit && leave(walk, frame, frame + 1); frame++)
		frames->count++;
}
