/*
 * What a port supplies so that its code can be disassembled, and the helpers for writing one. LLVM
 * turns bytes into text; the port says what that text means. docs/annotate.md has the checklist.
 */
#pragma once

#include "arch/arch.h"
#include "disasm/instruction.h"

enum {
	DECODING_TEXT_BYTES = 160,
	DECODING_WORD_BYTES = 32,
	DECODING_MAX_OPERANDS = 8,
	DECODING_REGISTERS = 32,
};

/* The registers that hold part of an address, such as its page. Ports number them as they like. */
struct known_registers {
	uint32_t mask;
	uint64_t values[DECODING_REGISTERS];
};

/* An instruction on its way from LLVM to the caller. Its text is put together from these parts. */
struct decoding {
	struct instruction instruction;
	const uint8_t *bytes;
	enum arch_mode_hint mode;

	/* Each is followed by a space. */
	char prefixes[2 * DECODING_WORD_BYTES];
	char mnemonic[DECODING_WORD_BYTES];
	/* Split at the commas outside brackets. Those past the count are empty. */
	const char *operands[DECODING_MAX_OPERANDS];
	size_t operand_count;
	char address_text[DECODING_WORD_BYTES];

	uint64_t address_mask;
	uint64_t function_start;
	struct code_memory memory;
	struct known_registers known;
};

/* LLVM prints a complaint about a feature that it does not know, so each says from when it does. */
struct llvm_features {
	unsigned int since_release;
	const char *list;
};

struct instruction_set {
	/* As in LLVMInitialize...Disassembler(). */
	const char *llvm_target;
	/* For ARCH_MODE_NATIVE and, if there is one, ARCH_MODE_ALTERNATE. */
	const char *llvm_triples[2];
	/* Optional. Together they should enable every extension. A zeroed entry ends the list. */
	const char *llvm_cpu;
	const struct llvm_features *llvm_features;

	/* A word list for each kind, as for words_contain(). The first that matches counts. */
	struct {
		const char *calls, *jumps, *branches, *returns, *atomics, *moves, *nops;
	} mnemonics;
	/* Optional: the words that may stand before a mnemonic. */
	const char *prefixes;

	/* The size of what starts with these two bytes but does not decode. */
	size_t (*invalid_bytes)(const uint8_t code[2], enum arch_mode_hint mode);
	/* Corrects the kind where operands decide it, finds addresses, and keeps @known true. */
	void (*refine)(struct decoding *decoding);
	/* Masks of the registers that a call leaves alone, and that never change in a function. */
	uint32_t preserved_registers;
	uint32_t constant_registers;
	/* Only where there are two modes. */
	enum arch_mode_hint (*guess_mode)(const uint8_t *code, size_t size_bytes);
};

extern const struct instruction_set x86_64_instructions, i386_instructions, arm64_instructions,
	arm_instructions, riscv64_instructions, ppc64le_instructions, s390x_instructions;

/* Whether @word is among the space-separated @words, in which a final * stands for any ending. */
bool words_contain(const char *words, const char *word);

/* For sets whose instructions all take four bytes. */
size_t decoding_four_bytes(const uint8_t code[2], enum arch_mode_hint mode);

static inline bool decoding_is(const struct decoding *decoding, const char *mnemonics)
{
	return words_contain(mnemonics, decoding->mnemonic);
}

static inline const char *decoding_last_operand(const struct decoding *decoding)
{
	return decoding->operands[decoding->operand_count ? decoding->operand_count - 1 : 0];
}

/* Reads the number at the start of @text, after any "#" or "$". A negative one wraps around. */
bool operand_number(const char *text, uint64_t *number);

/* Writes @address in place of the last operand, which gave it as a distance. */
void decoding_show_address(struct decoding *decoding, uint64_t address);
/* Also shows it. */
void decoding_set_target(struct decoding *decoding, uint64_t address);
void decoding_set_reference(struct decoding *decoding, uint64_t address);

/* These ignore a negative register @number, which stands for an operand that is no register. */
void decoding_learn(struct decoding *decoding, int number, uint64_t value);
void decoding_forget(struct decoding *decoding, int number);
bool decoding_recall(const struct decoding *decoding, int number, uint64_t *value);

/* Reads a little-endian word from elsewhere in the binary. */
bool decoding_read(const struct decoding *decoding, uint64_t address, uint32_t *word);
