/* The instructions of arm64. */
#include <string.h>

#include "disasm/instruction_set.h"

/* The general register that @text starts with. */
static int register_number(const char *text)
{
	uint64_t number;

	return (*text == 'x' || *text == 'w') && operand_number(text + 1, &number) ? (int)number
										   : -1;
}

/* adrp gives a page, and a later addition, load or store gives the place in it. */
static void find_reference_in_page(struct decoding *decoding)
{
	const char *last = decoding_last_operand(decoding), *comma = strchr(last, ',');
	uint64_t page, offset = 0;

	if (decoding_is(decoding, "add")) {
		if (decoding->operand_count == 3 && operand_number(last, &offset) &&
		    decoding_recall(decoding, register_number(decoding->operands[1]), &page))
			decoding_set_reference(decoding, page + offset);
	} else if (*last == '[' && decoding_recall(decoding, register_number(last + 1), &page) &&
		   (!comma || operand_number(comma + 1, &offset))) {
		decoding_set_reference(decoding, page + offset);
	}
}

static void forget_written(struct decoding *decoding)
{
	size_t count = decoding->operand_count;

	/* Pairs and atomics write more than their first operand. */
	if (!decoding_is(decoding, "ld* cas* swp*"))
		count = 1;
	for (size_t i = 0; i < count; i++)
		decoding_forget(decoding, register_number(decoding->operands[i]));
	/* "[x0, #8]!" and "[x0], #8" move their base. */
	for (size_t i = 0; i < decoding->operand_count; i++)
		if (decoding->operands[i][0] == '[' &&
		    (strchr(decoding->operands[i], '!') || i + 1 < decoding->operand_count))
			decoding_forget(decoding, register_number(decoding->operands[i] + 1));
}

static void refine(struct decoding *decoding)
{
	uint64_t here = decoding->instruction.address, distance;
	bool ends_in_number = operand_number(decoding_last_operand(decoding), &distance);

	if (instruction_transfers(&decoding->instruction)) {
		if (ends_in_number)
			decoding_set_target(decoding, here + distance);
		return;
	}
	find_reference_in_page(decoding);
	forget_written(decoding);
	if (!ends_in_number || decoding->operand_count != 2)
		return;
	if (decoding_is(decoding, "adrp")) {
		uint64_t page = (here & ~UINT64_C(0xfff)) + distance;

		decoding_show_address(decoding, page);
		decoding_learn(decoding, register_number(decoding->operands[0]), page);
	} else if (decoding_is(decoding, "adr ldr ldrsw prfm")) {
		decoding_show_address(decoding, here + distance);
		decoding_set_reference(decoding, here + distance);
	}
}

const struct instruction_set arm64_instructions = {
	.llvm_target = "AArch64",
	.llvm_triples = { "aarch64-linux-gnu" },
	.llvm_features =
		(const struct llvm_features[]){
			{ 14, "+v9.3a,+aes,+sha2,+sha3,+sm4,+fullfp16,+fp16fml,+rand,+spe,+mte,"
			      "+ls64,+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+f32mm,"
			      "+f64mm,+sme" },
			{ 16, "+all" },
			{ 0 },
		},
	.mnemonics = {
		.calls = "bl blr*",
		.jumps = "b br braa* brab*",
		.branches = "b.* bc.* cb* tbz tbnz",
		.returns = "ret* eret*",
		.atomics = "cas* swp* ldx* ldax* stx* stlx* ldadd* ldclr* ldeor* ldset* "
				       "ldsm* ldum* stadd* stclr* steor* stset* stsm* stum*",
		.moves = "mov* fmov ld* st*",
		.nops = "nop",
	},
	.invalid_bytes = decoding_four_bytes,
	.refine = refine,
	/* x19 to x29. */
	.preserved_registers = 0x3ff80000,
};
