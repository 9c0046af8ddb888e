/*
 * Reads ARM and Thumb code forwards to learn the shape of a frame. ARM's tables hold only at calls,
 * and C code usually has none. Every path out of a function undoes the same frame, so it is enough
 * to find one and to follow what it does to the stack pointer.
 */
#include "arch/arm.h"
#include "arch/encoding.h"

enum {
	MAX_INSTRUCTIONS = 4096,
	MAX_PENDING_PATHS = 32,
	MAX_BRANCH_TARGETS = 256
};

enum effect_kind {
	EFFECT_NONE,
	EFFECT_PUSH,
	EFFECT_POP,
	/* @target becomes @source plus @amount. One of them is the stack or frame pointer. */
	EFFECT_ADD,
	EFFECT_CALL,
	/* To @amount bytes after the next instruction. */
	EFFECT_BRANCH,
	EFFECT_RETURN,
	/* To a computed address: a switch, or a tail call. */
	EFFECT_JUMP,
	/* An IT instruction: the next @amount instructions are conditional. */
	EFFECT_CONDITIONS,
	/* A trap, or a change to the stack pointer that cannot be followed. */
	EFFECT_DEAD_END
};

struct effect {
	enum effect_kind kind;
	bool is_conditional;
	uint16_t registers;
	uint8_t target, source;
	int32_t amount;
};

static struct effect plain(enum effect_kind kind)
{
	return (struct effect){ .kind = kind };
}

static struct effect transfer(bool is_pop, uint32_t registers)
{
	return (struct effect){ is_pop ? EFFECT_POP : EFFECT_PUSH, .registers = registers };
}

static struct effect add(uint8_t target, uint8_t source, uint32_t amount, bool subtract)
{
	return (struct effect){ EFFECT_ADD, .target = target, .source = source,
				.amount = subtract ? -amount : amount };
}

static struct effect branch(int32_t amount, bool is_conditional)
{
	return (struct effect){ EFFECT_BRANCH, is_conditional, .amount = amount };
}

static uint32_t rotate_right(uint32_t value, unsigned int count)
{
	return value >> count | value << (-count & 31);
}

/* vpush and vpop, which both instruction sets encode alike. */
static bool decode_vector_transfer(uint32_t word, struct effect *effect)
{
	bool is_push = (word & 0x0fbf0e00) == 0x0d2d0a00;

	*effect = add(ARM_SP, ARM_SP, (word & 0xff) * 4, is_push);
	return is_push || (word & 0x0fbf0e00) == 0x0cbd0a00;
}

static struct effect decode_arm(uint32_t word)
{
	uint8_t target = word >> 12 & 15, source = word >> 16 & 15;
	struct effect effect;

	if (word >> 28 == 0xf)
		return plain((word & 0x0e000000) == 0x0a000000 ? EFFECT_CALL : EFFECT_NONE);
	if ((word & 0x0f000000) == 0x0b000000 || (word & 0x0ffffff0) == 0x012fff30)
		return plain(EFFECT_CALL);
	if ((word & 0x0f000000) == 0x0a000000)
		return branch(encoding_signed(word, 24) * 4 + 4, false);
	if ((word & 0x0ffffff0) == 0x012fff10 || (word & 0x0ffffff0) == 0x01a0f000)
		return plain((word & 15) == ARM_LR ? EFFECT_RETURN : EFFECT_JUMP);
	if ((word & 0x0fff0000) == 0x092d0000 || (word & 0x0fff0000) == 0x08bd0000)
		return transfer(word >> 20 & 1, word & 0xffff);
	if ((word & 0x0fff0fff) == 0x052d0004 || (word & 0x0fff0fff) == 0x049d0004)
		return transfer(word >> 20 & 1, 1 << target);
	/* strd and ldrd that push and pop a pair */
	if ((word & 0x0fff1fff) == 0x016d00f8 || (word & 0x0fff1fff) == 0x00cd00d8)
		return transfer(word >> 23 & 1, 3 << target);
	if (decode_vector_transfer(word, &effect))
		return effect;
	if ((word & 0x0fe00000) == 0x02800000 || (word & 0x0fe00000) == 0x02400000)
		return add(target, source, rotate_right(word & 0xff, word >> 7 & 30),
			   word >> 22 & 1);
	if ((word & 0x0fff0ff0) == 0x01a00000)
		return add(target, word & 15, 0, false);
	/* ldr pc; add pc, pc, a register */
	if ((word & 0x0c10f000) == 0x0410f000 || (word & 0x0ffff000) == 0x008ff000)
		return plain(EFFECT_JUMP);
	/* udf; other arithmetic on sp; other loads and stores that write sp back */
	if ((word & 0x0ff000f0) == 0x07f000f0 || (word & 0x0c0ff000) == 0x000dd000 ||
	    (word & 0x0d2f0000) == 0x052d0000 || (word & 0x0d0f0000) == 0x040d0000)
		return plain(EFFECT_DEAD_END);
	return plain(EFFECT_NONE);
}

static struct effect decode_short_thumb(uint32_t half)
{
	uint8_t high_target = (half >> 4 & 8) | (half & 7);

	switch (half >> 8) {
	case 0x37:
	case 0x3f:
		return add(ARM_THUMB_FP, ARM_THUMB_FP, half & 0xff, half & 0x800);
	case 0x44: /* add, of two registers */
		return plain(high_target >= ARM_SP && high_target != ARM_LR ? EFFECT_DEAD_END
									    : EFFECT_NONE);
	case 0x46:
		return add(high_target, half >> 3 & 15, 0, false);
	case 0x47:
		if (half & 0x80)
			return plain(EFFECT_CALL);
		return plain((half >> 3 & 15) == ARM_LR ? EFFECT_RETURN : EFFECT_JUMP);
	case 0xaf:
		return add(ARM_THUMB_FP, ARM_SP, (half & 0xff) * 4, false);
	case 0xb0:
		return add(ARM_SP, ARM_SP, (half & 0x7f) * 4, half & 0x80);
	case 0xb1: /* cbz and cbnz */
	case 0xb3:
	case 0xb9:
	case 0xbb:
		return branch((half >> 3 & 0x40) + (half >> 2 & 0x3e) + 2, true);
	case 0xb4:
	case 0xb5:
		return transfer(false, (half & 0xff) | (half & 0x100 ? 1 << ARM_LR : 0));
	case 0xbc:
	case 0xbd:
		return transfer(true, (half & 0xff) | (half & 0x100 ? 1 << ARM_PC : 0));
	case 0xbf:
		return (struct effect){ EFFECT_CONDITIONS, .amount = 4 - __builtin_ctz(half | 16) };
	case 0xd0 ... 0xdd:
		return branch(encoding_signed(half, 8) * 2 + 2, true);
	case 0xde:
		return plain(EFFECT_DEAD_END);
	case 0xe0 ... 0xe7:
		return branch(encoding_signed(half, 11) * 2 + 2, false);
	default:
		return plain(EFFECT_NONE);
	}
}

static struct effect decode_long_thumb_branch(uint32_t first, uint32_t second)
{
	if (second & 0x4000)
		return plain(EFFECT_CALL);
	if (second & 0x1000)
		return branch(arm_thumb_branch_displacement(first, second), false);
	if ((first & 0x0380) == 0x0380) /* hints, barriers and the status register */
		return plain(EFFECT_NONE);

	uint32_t high = (first >> 8 & 4) | (second >> 10 & 2) | (second >> 13 & 1);

	return branch(encoding_signed(high << 17 | (first & 0x3f) << 11 | (second & 0x7ff), 20) * 2,
		      true);
}

static struct effect decode_long_thumb(uint32_t first, uint32_t second)
{
	uint32_t word = first << 16 | second;
	uint32_t immediate = (first << 1 & 0x800) | (second >> 4 & 0x700) | (second & 0xff);
	uint8_t target = second >> 8 & 15, source = first & 15;
	struct effect effect;

	if ((word & 0xf8008000) == 0xf0008000)
		return decode_long_thumb_branch(first, second);
	if (first == 0xe92d || first == 0xe8bd)
		return transfer(first & 0x10, second);
	if ((word & 0xffff0fff) == 0xf84d0d04 || (word & 0xffff0fff) == 0xf85d0b04)
		return transfer(first & 0x10, 1 << (second >> 12));
	/* strd and ldrd that push and pop a pair */
	if ((word & 0xffff00ff) == 0xe96d0002 || (word & 0xffff00ff) == 0xe8fd0002)
		return transfer(first & 0x10, 1 << (second >> 12) | 1 << target);
	if (first >> 12 == 0xe && decode_vector_transfer(word, &effect))
		return effect;
	/* addw and subw */
	if ((first & 0xfbf0) == 0xf200 || (first & 0xfbf0) == 0xf2a0)
		return add(target, source, immediate, first & 0x80);
	/* add.w and sub.w. With pc as the target they are comparisons. */
	if (((first & 0xfbe0) == 0xf100 || (first & 0xfbe0) == 0xf1a0) && target != ARM_PC) {
		if (immediate >> 10)
			immediate = rotate_right(0x80 | (immediate & 0x7f), immediate >> 7);
		return add(target, source, immediate, first & 0x80);
	}
	/* tbb and tbh; ldr pc */
	if ((word & 0xfff0ffe0) == 0xe8d0f000 || (word & 0xff70f000) == 0xf850f000)
		return plain(EFFECT_JUMP);
	/* other arithmetic on sp; ldrd, strd, ldr and str that write sp back */
	if ((word & 0xfe000f00) == 0xea000d00 || (word & 0xf8008f00) == 0xf0000d00 ||
	    (first & 0xfe6f) == 0xe86d || (word & 0xffef0900) == 0xf84d0900)
		return plain(EFFECT_DEAD_END);
	return plain(EFFECT_NONE);
}

/* A register's value at the start, plus a constant. */
struct value {
	uint8_t base;
	int32_t offset;
};

struct path {
	uint32_t address;
	unsigned int conditional_count;
	struct value sp, fp;
	/* The highest that the stack pointer has been. What lies below it was pushed on the way. */
	int32_t sp_peak;
	/* A call has overwritten the link register, and nothing has restored it. */
	bool lost_link;
	struct arch_stack_effect stack_effect;
};

struct search {
	const struct arch_code *code;
	bool is_thumb, stop_at_call;
	struct path pending[MAX_PENDING_PATHS];
	size_t pending_count;
	uint32_t targets[MAX_BRANCH_TARGETS];
	size_t target_count;
};

static struct effect decode_next(const struct search *search, struct path *path)
{
	uint8_t bytes[4];
	struct effect effect;

	if (!search->code->read(search->code->context, path->address, bytes))
		return plain(EFFECT_DEAD_END);
	if (!search->is_thumb) {
		effect = decode_arm(encoding_le32(bytes));
		effect.is_conditional = bytes[3] < 0xe0;
		path->address += 4;
		return effect;
	}

	uint32_t first = encoding_le16(bytes);
	bool is_long = first >= 0xe800;

	effect = is_long ? decode_long_thumb(first, encoding_le16(bytes + 2))
			 : decode_short_thumb(first);
	path->address += is_long ? 4 : 2;
	if (path->conditional_count) {
		path->conditional_count--;
		effect.is_conditional = true;
	}
	return effect;
}

static void move_sp(struct path *path, struct value sp)
{
	path->sp_peak = sp.base == path->sp.base ? MAX(path->sp_peak, sp.offset) : sp.offset;
	path->sp = sp;
}

static struct value plus(struct value value, uint32_t amount)
{
	/* No real frame is this large, and the limit keeps sums of offsets from overflowing. */
	return (struct value){ value.base, encoding_signed(value.offset + amount, 28) };
}

/* The functions below return whether the path goes on. One that ends well sets its event. */

static bool finish(struct path *path, bool is_call)
{
	if (is_call || !path->lost_link)
		path->stack_effect.event = is_call ? ARCH_EVENT_CALL : ARCH_EVENT_RETURN;
	path->stack_effect.base = path->sp.base;
	path->stack_effect.sp_offset = is_call ? path->sp.offset : path->sp_peak;
	return false;
}

static bool apply_pop(struct path *path, uint32_t registers)
{
	for (unsigned int number = 0; number <= ARM_PC; number++) {
		if (!(registers >> number & 1))
			continue;

		unsigned int slot = MIN(number, ARM_LR);

		if (path->sp.offset >= path->sp_peak || slot == ARM_LR) {
			path->stack_effect.restored |= 1 << slot;
			path->stack_effect.offsets[slot] = path->sp.offset;
			path->lost_link &= slot != ARM_LR;
		}
		move_sp(path, plus(path->sp, 4));
	}
	return registers >> ARM_PC & 1 ? finish(path, false) : true;
}

static bool apply_add(const struct search *search, struct path *path, const struct effect *effect)
{
	uint8_t fp = search->is_thumb ? ARM_THUMB_FP : ARM_FP;
	bool is_known = effect->source == ARM_SP || effect->source == fp;
	struct value sum = plus(effect->source == ARM_SP ? path->sp : path->fp, effect->amount);

	if (effect->target == fp)
		path->fp = is_known ? sum : (struct value){ ARCH_NO_REGISTER };
	if (effect->target != ARM_SP)
		return effect->target != ARM_PC;
	if (!is_known || sum.base == ARCH_NO_REGISTER ||
	    (sum.base != path->sp.base && path->stack_effect.restored))
		return false;
	move_sp(path, sum);
	return true;
}

/* Each target is tried once, which ends loops. */
static bool claim_target(struct search *search, uint32_t target)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == target)
			return false;
	if (search->target_count == MAX_BRANCH_TARGETS)
		return false;
	search->targets[search->target_count++] = target;
	return true;
}

static bool apply(struct search *search, struct path *path, const struct effect *effect)
{
	switch (effect->kind) {
	case EFFECT_PUSH:
		/* A prologue: this function's, a tail callee's, or after a call the next one's. */
		if (effect->registers >> ARM_LR & 1)
			return finish(path, false);
		move_sp(path, plus(path->sp, -4 * __builtin_popcount(effect->registers)));
		return true;
	case EFFECT_POP:
		return apply_pop(path, effect->registers);
	case EFFECT_ADD:
		return apply_add(search, path, effect);
	case EFFECT_CALL:
		path->lost_link = true;
		return search->stop_at_call ? finish(path, true) : true;
	case EFFECT_BRANCH:
		path->address += effect->amount;
		path->conditional_count = 0;
		return claim_target(search, path->address);
	case EFFECT_RETURN:
		return finish(path, false);
	case EFFECT_JUMP:
		return path->stack_effect.restored >> ARM_LR & 1 ? finish(path, false) : false;
	case EFFECT_CONDITIONS:
		path->conditional_count = effect->amount;
		return true;
	default:
		return effect->kind == EFFECT_NONE;
	}
}

/*
 * A conditional instruction is passed over, since a conditional epilogue may have begun before the
 * start. A conditional branch is also kept, to be taken if this path leads nowhere.
 */
static bool step(struct search *search, struct path *path)
{
	struct effect effect = decode_next(search, path);

	if (!effect.is_conditional)
		return apply(search, path, &effect);
	if (effect.kind == EFFECT_BRANCH || effect.kind == EFFECT_RETURN ||
	    (effect.kind == EFFECT_POP && effect.registers >> ARM_PC & 1)) {
		struct path taken = *path;

		if ((apply(search, &taken, &effect) || taken.stack_effect.event) &&
		    search->pending_count < MAX_PENDING_PATHS)
			search->pending[search->pending_count++] = taken;
	}
	return true;
}

/* Nearly all ARM instructions carry the condition "always", which few pairs of Thumb ones mimic. */
static bool looks_like_thumb(const struct arch_code *code)
{
	unsigned int unconditional = 0;
	uint8_t bytes[4];

	if (code->address & 2)
		return true;
	for (int offset = -16; offset < 32; offset += 4)
		unconditional += code->read(code->context, code->address + offset, bytes) &&
				 bytes[3] >> 4 == 0xe;
	return unconditional < 6;
}

struct arch_stack_effect arm_look_ahead(const struct arch_code *code, bool stop_at_call)
{
	struct search search = {
		.code = code,
		.is_thumb = code->mode == ARCH_MODE_UNKNOWN ? looks_like_thumb(code)
							    : code->mode == ARCH_MODE_ALTERNATE,
		.stop_at_call = stop_at_call,
	};
	struct path path = {
		.address = code->address,
		.sp = { ARM_SP },
		.fp = { search.is_thumb ? ARM_THUMB_FP : ARM_FP },
		.lost_link = code->after_call,
	};

	for (size_t count = 0; count < MAX_INSTRUCTIONS && !path.stack_effect.event; count++) {
		if (step(&search, &path) || path.stack_effect.event)
			continue;
		if (!search.pending_count)
			break;
		path = search.pending[--search.pending_count];
	}
	return path.stack_effect;
}
