#include "disasm/instruction.h"

const char *instruction_kind_name(enum instruction_kind kind)
{
	static const char *const names[] = {
		[INSTRUCTION_OTHER] = "other",   [INSTRUCTION_CALL] = "call",
		[INSTRUCTION_JUMP] = "jump",     [INSTRUCTION_BRANCH] = "branch",
		[INSTRUCTION_RETURN] = "return", [INSTRUCTION_ATOMIC] = "atomic",
		[INSTRUCTION_MOVE] = "move",     [INSTRUCTION_NOP] = "nop",
		[INSTRUCTION_DATA] = "data",     [INSTRUCTION_INVALID] = "invalid",
	};

	return names[kind];
}
