/*
 * Takes an x86 instruction apart: its length, its opcode and its operands. What it means is left
 * to the caller. This is all that unwinding needs, and saves the recorder from loading LLVM.
 */
#pragma once

#include "base/cursor.h"

/* The general registers, as instructions number them. */
enum {
	X86_AX,
	X86_CX,
	X86_DX,
	X86_BX,
	X86_SP,
	X86_BP,
	X86_SI,
	X86_DI,
	X86_R12 = 12,
	X86_REGISTER_COUNT = 16,
	/* On i386, this stands for a fixed address. */
	X86_IP = X86_REGISTER_COUNT,
	/* An address with an index, a segment, or no base. */
	X86_OTHER_ADDRESS
};

enum {
	X86_MAX_INSTRUCTION_BYTES = 15
};

struct x86_instruction {
	uint8_t size_bytes;
	/* The opcode map is in the high byte: 0x1nn is "0f nn", and 0x2nn is "0f 38 nn". */
	uint16_t opcode;
	/* It has a VEX, EVEX or XOP prefix. The displacement of an EVEX one is left unscaled. */
	bool is_vector;
	bool has_rex;
	/* Its operands are as wide as an address. */
	bool is_word;
	/* ModRM's first operand or the opcode's extension; without ModRM, the opcode's register. */
	uint8_t reg;
	/* ModRM's other operand: a register, or the memory at that register plus @displacement. */
	uint8_t rm;
	bool is_memory;
	int32_t displacement;
	/* Also the distance of a branch. 0 if it is wider than 32 bits. */
	int32_t immediate;
};

/* False if @code does not start with a whole instruction. */
bool x86_64_decode(struct cursor code, struct x86_instruction *instruction);
bool i386_decode(struct cursor code, struct x86_instruction *instruction);
