/* What the parts that read arm64 code share. */
#pragma once

#include "arch/symbolic.h"

enum {
	ARM64_FIRST_CALLEE_SAVED = 19,
	ARM64_FP = 29,
	ARM64_LR,
	ARM64_SP,
	ARM64_PC,
	ARM64_INSTRUCTION_BYTES = 4
};

/* Of code that is run symbolically. */
struct arm64_state {
	struct symbolic_value registers[ARM64_SP + 1];
	struct symbolic_memory memory;
};

void arm64_state_init(struct arm64_state *state);

/* For any instruction but a branch. False if it traps. */
bool arm64_state_run(struct arm64_state *state, uint32_t word);

struct arch_stack_effect arm64_look_ahead(const struct arch_code *code, bool stop_at_call);
