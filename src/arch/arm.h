/* What the parts that deal with 32-bit ARM and Thumb share. */
#pragma once

#include "arch/arch.h"
#include "arch/encoding.h"

enum {
	ARM_THUMB_FP = 7,
	ARM_FP = 11,
	ARM_SP = 13,
	ARM_LR,
	ARM_PC
};

/* Of a 32-bit Thumb b, bl or blx, counted from the next instruction. */
static inline int32_t arm_thumb_branch_displacement(uint32_t first, uint32_t second)
{
	uint32_t sign = first >> 10 & 1;
	uint32_t high =
		sign << 2 | (~(second >> 13 ^ sign) & 1) << 1 | (~(second >> 11 ^ sign) & 1);

	return encoding_signed(high << 21 | (first & 0x3ff) << 11 | (second & 0x7ff), 24) * 2;
}

struct arch_stack_effect arm_look_ahead(const struct arch_code *code, bool stop_at_call);
