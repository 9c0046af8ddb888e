/* What an instruction of compiled Java does to the flow of control, and to the stack pointer. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum control_transfer {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_BRANCH,
	CONTROL_JUMP,
	CONTROL_RETURN,
	/* A jump through a register. */
	CONTROL_UNKNOWN,
	CONTROL_HALT,
};

struct jit_instruction {
	uint32_t size_bytes;
	enum control_transfer control;
	/* Of a branch or a jump, from the start of the instruction. */
	int64_t distance;
	/* By how much the stack grows or, if @sets_height, how high the frame is afterwards. */
	int32_t growth_bytes;
	bool sets_height;
};

/* False if @code does not start with an instruction. */
bool jit_instruction_decode(const struct arch *arch, struct cursor code,
			    struct jit_instruction *instruction);
