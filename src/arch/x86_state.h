/* Runs x86-64 and i386 instructions symbolically, as far as they concern the stack. */
#pragma once

#include "arch/symbolic.h"
#include "arch/x86_64_decode.h"

struct x86_state {
	struct symbolic_value registers[X86_REGISTER_COUNT];
	struct symbolic_memory memory;
	uint8_t word_bytes;
	/* The stack pointer last moved by popping a register that callers rely on. */
	bool is_in_epilogue;
};

/* Where an instruction goes next. */
enum x86_flow {
	X86_FLOW_NEXT,
	X86_FLOW_CALL,
	/* These two go as far as the instruction's immediate says. */
	X86_FLOW_BRANCH,
	X86_FLOW_JUMP,
	X86_FLOW_INDIRECT_JUMP,
	/* Also a tail call. The stack pointer is left pointing at the return address. */
	X86_FLOW_RETURN,
	X86_FLOW_HALT,
	X86_FLOW_TRAP
};

static inline bool x86_is_callee_saved(const struct x86_state *state, unsigned int number)
{
	if (number == X86_BX || number == X86_BP)
		return true;
	return state->word_bytes == 4 ? number == X86_SI || number == X86_DI : number >= X86_R12;
}

void x86_state_init(struct x86_state *state, uint8_t word_bytes);
enum x86_flow x86_state_run(struct x86_state *state, const struct x86_instruction *instruction);
