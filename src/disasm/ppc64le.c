/* LLVM writes registers as bare numbers here, so operands are read from the encoding. */
#include <stdio.h>

#include "arch/encoding.h"
#include "disasm/instruction_set.h"

enum {
	OPCODE_PREFIX = 1,
	OPCODE_ADDI = 14,
	OPCODE_ADDIS = 15,
	OPCODE_BC = 16,
	OPCODE_B = 18,
	OPCODE_BC_REGISTER = 19,
	OPCODE_FIRST_LOAD = 32,
	OPCODE_LAST_STORE = 55,
	OPCODE_LD = 58,
	OPCODE_STD = 62,
	EXTENDED_BCLR = 16,
	EXTENDED_BCCTR = 528,

	BRANCH_LINKS = 1,
	BRANCH_IS_ABSOLUTE = 2,
	IGNORES_COUNT = 0x04,
	WANTS_TRUE = 0x08,
	IGNORES_CONDITION = 0x10,
	PREFIX_IS_RELATIVE = 1 << 20,

	/* Points at the table of contents, through which data is reached. */
	TOC_REGISTER = 2,
	/* Holds a function's own address at its global entry. */
	ENTRY_REGISTER = 12,
};

/* "bne cr7, ..." for what LLVM calls "bf 30, ...". */
static void name_condition(struct decoding *decoding, uint32_t word, const char *through)
{
	static const char *const conditions[2][4] = { { "ge", "le", "ne", "ns" },
						      { "lt", "gt", "eq", "so" } };
	static const char *const fields[] = {
		"cr0", "cr1", "cr2", "cr3", "cr4", "cr5", "cr6", "cr7"
	};
	static const char *const hints[] = { "", "", "-", "+" };
	unsigned int options = word >> 21 & 31, bit = word >> 16 & 31;

	snprintf(decoding->mnemonic, sizeof(decoding->mnemonic), "b%s%s%s%s",
		 conditions[!!(options & WANTS_TRUE)][bit % 4], through,
		 word & BRANCH_LINKS ? "l" : "", hints[options & 3]);
	decoding->operands[0] = fields[bit / 4];
	decoding->operand_count = (bit >= 4) + !*through;
}

/* @through names the register that holds the target, and is empty for a direct branch. */
static void refine_branch(struct decoding *decoding, uint32_t word, const char *through)
{
	struct instruction *instruction = &decoding->instruction;
	bool is_plain = word >> 26 == OPCODE_B;
	unsigned int ignores = word >> 21 & (IGNORES_COUNT | IGNORES_CONDITION);

	instruction->kind = word & BRANCH_LINKS ? INSTRUCTION_CALL
			    : *through == 'l'   ? INSTRUCTION_RETURN
						: INSTRUCTION_JUMP;
	instruction->is_conditional = !is_plain && ignores != (IGNORES_COUNT | IGNORES_CONDITION);
	if (!is_plain && ignores == IGNORES_COUNT)
		name_condition(decoding, word, through);
	if (!*through)
		decoding_set_target(decoding,
				    (word & BRANCH_IS_ABSOLUTE ? 0 : instruction->address) +
					    encoding_signed(word & ~3U, is_plain ? 26 : 16));
}

static void follow_toc(struct decoding *decoding, uint32_t word)
{
	unsigned int opcode = word >> 26;
	int first = word >> 21 & 31, base = word >> 16 & 31;
	bool is_doubleword = opcode == OPCODE_LD || opcode == OPCODE_STD;
	int64_t offset = encoding_signed(is_doubleword ? word & ~3U : word, 16);
	uint64_t value = 0;
	bool is_known = decoding_recall(decoding, base, &value);

	if (opcode == OPCODE_ADDIS && first == TOC_REGISTER && (!base || base == ENTRY_REGISTER)) {
		decoding_learn(decoding, first,
			       (base ? decoding->function_start : 0) + offset * 65536);
	} else if (is_known && opcode == OPCODE_ADDIS) {
		decoding_learn(decoding, first, value + offset * 65536);
	} else if (is_known && opcode == OPCODE_ADDI && first == TOC_REGISTER) {
		decoding_learn(decoding, first, value + offset);
	} else {
		if (is_known && (opcode == OPCODE_ADDI || is_doubleword ||
				 (opcode >= OPCODE_FIRST_LOAD && opcode <= OPCODE_LAST_STORE)))
			decoding_set_reference(decoding, value + offset);
		/* Either field may be the one that is written. */
		if (first != TOC_REGISTER)
			decoding_forget(decoding, first);
		if (base != TOC_REGISTER && !decoding->instruction.has_reference)
			decoding_forget(decoding, base);
	}
}

static void refine_prefixed(struct decoding *decoding, uint32_t prefix)
{
	uint32_t suffix = encoding_le32(decoding->bytes + 4);
	int64_t distance = encoding_signed((uint64_t)prefix << 16 | (suffix & 0xffff), 34);

	if (prefix & PREFIX_IS_RELATIVE && !decoding_is(decoding, "pm*"))
		decoding_set_reference(decoding, decoding->instruction.address + distance);
	decoding->known.mask &= 1 << TOC_REGISTER;
}

static void refine(struct decoding *decoding)
{
	uint32_t word = encoding_le32(decoding->bytes);
	unsigned int opcode = word >> 26, extended = word >> 1 & 0x3ff;

	if (opcode == OPCODE_B || opcode == OPCODE_BC)
		refine_branch(decoding, word, "");
	else if (opcode == OPCODE_BC_REGISTER && extended == EXTENDED_BCLR)
		refine_branch(decoding, word, "lr");
	else if (opcode == OPCODE_BC_REGISTER && extended == EXTENDED_BCCTR)
		refine_branch(decoding, word, "ctr");
	else if (opcode == OPCODE_PREFIX && decoding->instruction.size_bytes == 8)
		refine_prefixed(decoding, word);
	/* "ori 2, 2, 0" ends a group of instructions that are dispatched together. */
	else if (word == 0x60420000)
		decoding->instruction.kind = INSTRUCTION_NOP;
	else
		follow_toc(decoding, word);
}

const struct instruction_set ppc64le_instructions = {
	.llvm_target = "PowerPC",
	.llvm_triples = { "powerpc64le-linux-gnu" },
	.llvm_cpu = "pwr10",
	.mnemonics = {
		.returns = "rfid hrfid",
		.atomics = "lbarx lharx lwarx ldarx lqarx stbcx. sthcx. stwcx. stdcx. "
				       "stqcx. lwat ldat stwat stdat",
		.moves = "mr fmr vmr mf* mt* li lis lb* lh* lwa* lwb* lwz* ld* lf* lq lv* "
				     "lx* stb* sth* stw* std* stf* stq stv* stx* pl* pst*",
		.nops = "nop",
	},
	.invalid_bytes = decoding_four_bytes,
	.refine = refine,
	/* r14 to r31 too. */
	.preserved_registers = 1 << TOC_REGISTER | 0xffffc000,
	.constant_registers = 1 << TOC_REGISTER,
};
