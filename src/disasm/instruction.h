/* One machine instruction, in terms that are the same for every architecture. */
#pragma once

#include "base/macros.h"

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	/* A conditional jump. */
	INSTRUCTION_BRANCH,
	INSTRUCTION_RETURN,
	INSTRUCTION_ATOMIC,
	/* A copy, load or store. */
	INSTRUCTION_MOVE,
	INSTRUCTION_NOP,
	/* A constant among the code. */
	INSTRUCTION_DATA,
	/* Bytes that do not decode. */
	INSTRUCTION_INVALID,
};

struct instruction {
	uint64_t address;
	/* Where a direct call, jump or branch leads. */
	uint64_t target;
	/* What it reads, writes or takes the address of, relative to the program counter. */
	uint64_t reference;
	/* Prefixes, mnemonic and operands, with single spaces between them. */
	const char *text;
	enum instruction_kind kind;
	uint8_t size_bytes;
	/* Where the operands start in @text, and where the last one does if that is the target. */
	uint8_t operands_at;
	uint8_t target_at;
	/* The size of the constant at @reference, if that lies among the code. */
	uint8_t literal_bytes;
	bool has_target;
	bool has_reference;
	/* Control may go on to the next instruction: every branch, and some calls and returns. */
	bool is_conditional;
};

/* The rest of the binary that an instruction is in. */
struct code_memory {
	bool (*read)(void *context, uint64_t address, uint8_t bytes[4]);
	void *context;
};

static inline bool instruction_transfers(const struct instruction *instruction)
{
	return instruction->kind >= INSTRUCTION_CALL && instruction->kind <= INSTRUCTION_RETURN;
}

/* "call", "jump", "branch" and so on. */
const char *instruction_kind_name(enum instruction_kind kind);
