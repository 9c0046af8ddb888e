/* Whether a stack is whole where its walk ends, and if not, what is to blame. */
#include "base/text.h"
#include "unwind/walk.h"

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
	const struct frame *skipped_at = NULL;
	size_t i = frame->has_fp && frames->items[0].has_fp ? find_in_kernel_chain(walk, frame->fp)
							    : 0;

	for (; i && i < sample->kernel_chain_count && keeps_record(frame); i++) {
		frame[1] = (struct frame){ .pc = frames_sample_value(frames, sample->kernel_chain,
								     i) };
		if (walk_identify_return(walk, frame + 1))
			frame = &frames->items[frames->count++];
		else if (frame != skipped_at && walk_has_false_record(walk, frame))
			skipped_at = frame;
		else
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
static bool is_under_signal_stack(const struct frames *frames, const struct frame *frame)
{
	return frame > frames->items && frame->is_exact &&
	       frame->sp - frames->stack_start > frames->sample->stack_bytes;
}

static bool leads_to_go_stack(const struct frame *frame)
{
	return frame->rule->is_go && frame->rule->kind == RULE_FRAME_POINTER && frame->has_fp &&
	       frame->fp - frame->sp > FRAME_MAX_BYTES;
}

/*
 * Frame pointers lead no further than the C library's code that starts a program or a thread, but
 * all that lies beyond is more of that code.
 */
static bool is_start_up_code(struct walk *walk, const struct frame *frame)
{
	uint64_t address;
	const struct symbol *symbol = walk_find_symbol(walk, frame, &address);

	if (symbol && !(symbol->flags & SYMBOL_UNNAMED))
		return text_starts_with(symbol->name, "__libc_start_") ||
		       !strcmp(symbol->name, "start_thread");
	symbol = walk_find_symbol(walk, frame - 1, &address);
	return symbol && !strcmp(symbol->name, "main");
}

static bool is_from_package(struct walk *walk, const struct frame *frame)
{
	const struct unwind_mapping *mapping =
		walk_find_mapping(walk, frame->pc - !frame->is_exact);

	return mapping->binary && binary_path_is_from_package(binary_path(mapping->binary));
}

/* Why there is no leaving @frame, though the copy does not end there. */
static enum truncation blame_code(struct walk *walk, const struct frame *frame)
{
	const struct unwind_mapping *mapping =
		walk_find_mapping(walk, frame->pc - !frame->is_exact);

	if (frame->rule->lacks_table)
		return is_from_package(walk, frame) ? TRUNCATION_PACKAGE_NO_TABLE
						    : TRUNCATION_NO_TABLE;
	if (mapping->binary && binary_get_kind(mapping->binary) == BINARY_JIT)
		return TRUNCATION_GENERATED_CODE;
	if (mapping->binary && binary_code_file(mapping->binary))
		return TRUNCATION_WRONG_TABLE;
	return mapping->is_anonymous ? TRUNCATION_UNKNOWN : TRUNCATION_MISSING_FILE;
}

enum truncation walk_conclude(struct walk *walk, struct unwind_chain *chain)
{
	struct frames *frames = &walk->frames;
	const struct frame *frame = &frames->items[frames->count - 1];

	if (walk_is_managed(walk, frame) && frame->step && frame->step->caller_sp &&
	    !frame->step->caller_pc) {
		chain->needed_bytes = frame->step->caller_sp - frames->stack_start;
		return TRUNCATION_SMALL_COPY;
	}
	if (walk_is_managed(walk, frame))
		return TRUNCATION_GENERATED_CODE;
	if (is_root(frames, frame) || walk->has_no_return)
		return TRUNCATION_NONE;
	if (!frames->missed_stack)
		return blame_code(walk, frame);
	follow_kernel_chain(walk);

	const struct frame *last = &frames->items[frames->count - 1];

	if (is_root(frames, last) || (last != frame && is_start_up_code(walk, last)))
		return TRUNCATION_NONE;
	if (is_under_signal_stack(frames, frame))
		return TRUNCATION_SIGNAL_STACK;
	if (leads_to_go_stack(frame)) {
		chain->other_stack_start = frame->fp;
		chain->copied_count = frame + 1 - frames->items;
		return is_from_package(walk, last) ? TRUNCATION_PACKAGE_GO_STACK
						   : TRUNCATION_GO_STACK;
	}
	/* A frame that far away, or below, is not where the rule says. */
	if (frame->has_cfa && frame->cfa - frame->sp > FRAME_MAX_BYTES)
		return blame_code(walk, frame);
	chain->stack_start = frames->stack_start;
	chain->needed_bytes = (frame->has_cfa ? frame->cfa : frame->sp) - frames->stack_start;
	return TRUNCATION_SMALL_COPY;
}
