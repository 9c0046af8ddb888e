/* What the parts that deal with 32-bit ARM and Thumb share. */
#pragma once

#include "arch/arch.h"

enum {
	ARM_THUMB_FP = 7,
	ARM_FP = 11,
	ARM_SP = 13,
	ARM_LR,
	ARM_PC
};

/* Of a 32-bit Thumb b, bl or blx, counted from the next instruction. */
int32_t arm_thumb_branch_displacement(uint32_t first, uint32_t second);

struct arch_outlook arm_look_ahead(const struct arch_code *code, bool stop_at_call);

extern const struct instruction_set arm_instructions;
