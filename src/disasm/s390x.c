#include "disasm/instruction_set.h"

#define RELATIVE_BRANCHES "j* brc* brx* crj* cgrj* clrj* clgrj* cij* cgij* clij* clgij*"

enum {
	OPCODE_BCR = 0x07,
	OPCODE_BASR = 0x0d,
	OPCODE_BC = 0x47,
	MASK_ALWAYS = 15,
	RETURN_REGISTER = 14,
};

static size_t invalid_bytes(const uint8_t code[2], enum arch_mode_hint mode UNUSED)
{
	return code[0] < 0x40 ? 2 : code[0] < 0xc0 ? 4 : 6;
}

/* These two have dozens of mnemonics, one for each mask of conditions. */
static void refine_branch_on_condition(struct instruction *instruction, const uint8_t *bytes)
{
	unsigned int mask = bytes[1] >> 4, base = bytes[1] & 15;
	bool by_register = bytes[0] == OPCODE_BCR;

	if (!mask) {
		instruction->kind = INSTRUCTION_NOP;
	} else if (by_register && !base) {
		/* With no register it is a memory barrier. */
		instruction->kind = INSTRUCTION_OTHER;
	} else {
		instruction->kind = by_register && base == RETURN_REGISTER ? INSTRUCTION_RETURN
									   : INSTRUCTION_JUMP;
		instruction->is_conditional = mask != MASK_ALWAYS;
	}
}

/* LLVM gives relative operands here as whole addresses. */
static void refine(struct decoding *decoding)
{
	struct instruction *instruction = &decoding->instruction;
	const uint8_t *bytes = decoding->bytes;
	uint64_t address;

	if (bytes[0] == OPCODE_BCR || bytes[0] == OPCODE_BC)
		refine_branch_on_condition(instruction, bytes);
	else if (bytes[0] == OPCODE_BASR && !(bytes[1] & 15))
		instruction->kind = INSTRUCTION_OTHER;
	else if (decoding_is(decoding, "brc brcl jnop jgnop") && !(bytes[1] >> 4))
		instruction->kind = INSTRUCTION_NOP;
	else if (!operand_number(decoding_last_operand(decoding), &address))
		return;
	else if (decoding_is(decoding, "bras brasl " RELATIVE_BRANCHES))
		decoding_set_target(decoding, address);
	/* These two opcodes hold the loads, stores and comparisons that are "relative long". */
	else if (bytes[0] == 0xc4 || bytes[0] == 0xc6 || decoding_is(decoding, "larl"))
		decoding_set_reference(decoding, address);
}

const struct instruction_set s390x_instructions = {
	.llvm_target = "SystemZ",
	.llvm_triples = { "s390x-linux-gnu" },
	.llvm_cpu = "arch14",
	.mnemonics = {
		.calls = "bras brasl bas basr bal balr",
		.jumps = "j jg bi",
		.branches = RELATIVE_BRANCHES " bct* bx* bi* crb* cgrb* clrb* clgrb* "
				       "cib* cgib* clib* clgib*",
		.atomics = "cs csy csg cds cdsy cdsg csst laa* lan lang lao laog lax laxg "
				       "lpq stpq plo ts",
		.moves = "l ly lr lg lgr lgf lgfr lgfi lgfrl lgrl lrl lh lhy lhr lhi lgh "
				     "lghr lghi lb lgb llc* llg* llh* lli* lm lmy lmg le ley ler ld "
				     "ldy ldr ldgr lgdr loc* st sty stg stgrl strl sth sthy stc stcy "
				     "stm stmy stmg std stdy ste stey stoc* mv* vl vlr vlm vst vstm",
	},
	.invalid_bytes = invalid_bytes,
	.refine = refine,
};
