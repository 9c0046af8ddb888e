#include <string.h>

#include "arch/encoding.h"
#include "disasm/instruction_set.h"

static size_t invalid_bytes(const uint8_t code[2], enum arch_mode_hint mode UNUSED)
{
	return (code[0] & 3) == 3 ? 4 : 2;
}

/* The register that is all of @text, or all up to a closing bracket. */
static int register_number(const char *text)
{
	static const char *const names[] = {
		"zero", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "s0", "s1", "a0",
		"a1",   "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3", "s4", "s5",
		"s6",   "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
	};
	size_t length = strcspn(text, ")");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i][0] == *text && strncmp(names[i], text, length) == 0 &&
		    !names[i][length])
			return i;
	return -1;
}

/* auipc gives the upper part of an address, and a later instruction adds the lower. */
static bool completes_pair(const struct decoding *decoding, uint64_t *address)
{
	const char *last = decoding_last_operand(decoding), *base = strchr(last, '(');
	uint64_t lower;

	/* With nothing to add, addi is shown as mv, and jumps have no brackets. */
	if (base)
		base++;
	else if (decoding_is(decoding, "addi"))
		base = decoding->operands[1];
	else if (decoding_is(decoding, "mv jr jalr") && decoding->instruction.size_bytes == 4)
		base = last;
	if (!base || !decoding_recall(decoding, register_number(base), address))
		return false;
	if (operand_number(last, &lower))
		*address += lower;
	return true;
}

static void refine(struct decoding *decoding)
{
	const struct instruction *instruction = &decoding->instruction;
	int first = register_number(decoding->operands[0]);
	uint64_t address;

	if (instruction_transfers(instruction)) {
		if (completes_pair(decoding, &address))
			decoding_set_target(decoding, address);
		else if (!decoding_is(decoding, "jr jalr") &&
			 operand_number(decoding_last_operand(decoding), &address))
			decoding_set_target(decoding, instruction->address + address);
		return;
	}
	if (completes_pair(decoding, &address))
		decoding_set_reference(decoding, address);
	decoding_forget(decoding, first);
	if (decoding_is(decoding, "auipc"))
		decoding_learn(decoding, first,
			       instruction->address +
				       (int32_t)(encoding_le32(decoding->bytes) & 0xfffff000));
}

const struct instruction_set riscv64_instructions = {
	.llvm_target = "RISCV",
	.llvm_triples = { "riscv64-linux-gnu" },
	.llvm_features =
		(const struct llvm_features[]){
			{ 14, "+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbc,+zbs,+zfh,+zk" },
			{ 16, "+zicbom,+zicbop,+zicboz,+zihintpause,+zawrs" },
			{ 19, "+zcb,+zfa,+zicond,+zihintntl,+zvbb,+zvbc,+zvfh,+zabha" },
			{ 0 },
		},
	.mnemonics = {
		.calls = "jal jalr",
		.jumps = "j jr",
		.branches = "beq* bne* blt* ble* bgt* bge*",
		.returns = "ret sret mret",
		.atomics = "amo* lr.* sc.*",
		.moves = "mv li lui lb lbu lh lhu lw lwu ld sb sh sw sd flh flw fld fsh "
				     "fsw fsd fmv.* vmv* vle* vse8* vse16* vse32* vse64*",
		.nops = "nop",
	},
	.invalid_bytes = invalid_bytes,
	.refine = refine,
	/* s0 to s11. */
	.preserved_registers = 0x0ffc0300,
};
