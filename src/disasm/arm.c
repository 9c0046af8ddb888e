/* The instructions of 32-bit ARM and Thumb, where almost any may be conditional or write the PC. */
#include <string.h>

#include "arch/arm.h"
#include "arch/encoding.h"
#include "base/text.h"
#include "disasm/instruction_set.h"

#define CONDITIONS "eq ne hs lo mi pl vs vc hi ls ge lt gt le"

static size_t invalid_bytes(const uint8_t code[2], enum arch_mode_hint mode)
{
	return mode == ARCH_MODE_NATIVE || encoding_le16(code) >= 0xe800 ? 4 : 2;
}

/* Most ARM instructions have the condition "always" on top; few pairs of Thumb ones look so. */
static enum arch_mode_hint guess_mode(const uint8_t *code, size_t size_bytes)
{
	size_t words = size_bytes / 4, unconditional = 0;

	for (size_t i = 0; i < words; i++)
		unconditional += encoding_le32(code + 4 * i) >> 28 == 0xe;
	return size_bytes % 4 == 0 && 5 * unconditional > 2 * words ? ARCH_MODE_NATIVE
								    : ARCH_MODE_ALTERNATE;
}

static int register_number(const char *text)
{
	uint64_t number;

	if (text_starts_with(text, "lr"))
		return ARM_LR;
	return *text == 'r' && operand_number(text + 1, &number) ? (int)number : -1;
}

/* Whether the mnemonic is one of @bases, once its width and any condition are taken off. */
static bool is_form_of(const struct decoding *decoding, const char *bases, bool *conditional)
{
	char base[DECODING_WORD_BYTES];
	size_t length = strcspn(decoding->mnemonic, ".");

	*(char *)mempcpy(base, decoding->mnemonic, length) = '\0';
	*conditional = false;
	if (words_contain(bases, base))
		return true;
	if (length <= 2 || !words_contain(CONDITIONS, base + length - 2))
		return false;
	base[length - 2] = '\0';
	*conditional = words_contain(bases, base);
	return *conditional;
}

/* What the PC reads as. */
static uint64_t program_counter(const struct decoding *decoding)
{
	return decoding->instruction.address + (decoding->mode == ARCH_MODE_NATIVE ? 8 : 4);
}

static uint64_t aligned_program_counter(const struct decoding *decoding)
{
	return program_counter(decoding) & ~UINT64_C(3);
}

static enum instruction_kind find_transfer(const struct decoding *decoding, bool *conditional)
{
	const char *first = decoding->operands[0], *second = decoding->operands[1];

	if (is_form_of(decoding, "bl blx", conditional))
		return INSTRUCTION_CALL;
	if (is_form_of(decoding, "b bx bxj tbb tbh", conditional))
		return strcmp(first, "lr") == 0 ? INSTRUCTION_RETURN : INSTRUCTION_JUMP;
	if (decoding_is(decoding, "cbz cbnz"))
		return INSTRUCTION_BRANCH;
	if (strstr(decoding_last_operand(decoding), "pc}") &&
	    is_form_of(decoding, "pop ldm ldmda ldmdb ldmib", conditional))
		return !decoding_is(decoding, "ldm*") || words_contain("sp sp! r11", first)
			       ? INSTRUCTION_RETURN
			       : INSTRUCTION_JUMP;
	if (strcmp(first, "pc") == 0 &&
	    is_form_of(decoding, "ldr mov movs add sub subs", conditional))
		return words_contain("lr [sp*", second) ? INSTRUCTION_RETURN : INSTRUCTION_JUMP;
	return INSTRUCTION_OTHER;
}

static void find_target(struct decoding *decoding)
{
	uint64_t distance;

	if (!decoding_is(decoding, "b* cb*") ||
	    !operand_number(decoding_last_operand(decoding), &distance))
		return;
	/* From Thumb, blx leads to ARM code, which is aligned. */
	decoding_set_target(decoding, distance + (decoding_is(decoding, "blx*")
							  ? aligned_program_counter(decoding)
							  : program_counter(decoding)));
}

/* A load from the constants that lie among the code. */
static void find_literal(struct decoding *decoding)
{
	const char *last = decoding_last_operand(decoding);
	bool is_double = decoding_is(decoding, "ldrd*") || decoding->operands[0][0] == 'd';
	uint64_t offset = 0;
	uint32_t word;

	if (!decoding_is(decoding, "ldr* vldr*") ||
	    (strcmp(last, "[pc]") != 0 &&
	     !(text_starts_with(last, "[pc,") && operand_number(last + strlen("[pc,"), &offset))))
		return;
	decoding_set_reference(decoding, aligned_program_counter(decoding) + offset);
	decoding->instruction.literal_bytes = is_double ? 8 : 4;
	if (!is_double && decoding_read(decoding, decoding->instruction.reference, &word))
		decoding_learn(decoding, register_number(decoding->operands[0]), word);
}

/* Position-independent code loads a distance from those constants, and adds the PC to it. */
static void find_reference(struct decoding *decoding)
{
	const char *last = decoding_last_operand(decoding), *added = NULL;
	bool is_sum = decoding_is(decoding, "add*");
	bool from_pc = strcmp(decoding->operands[1], "pc") == 0;
	uint64_t distance;

	if (operand_number(last, &distance)) {
		if (decoding_is(decoding, "adr*") ||
		    (from_pc && decoding_is(decoding, "add* sub*")))
			decoding_set_reference(
				decoding,
				aligned_program_counter(decoding) +
					(decoding_is(decoding, "sub*") ? -distance : distance));
		return;
	}
	if (is_sum && from_pc)
		added = decoding->operand_count == 2 ? decoding->operands[0] : last;
	else if (text_starts_with(last, "[pc, "))
		added = last + strlen("[pc, ");
	if (added && decoding_recall(decoding, register_number(added), &distance))
		decoding_set_reference(decoding, program_counter(decoding) + distance);
}

static void refine(struct decoding *decoding)
{
	struct instruction *instruction = &decoding->instruction;
	enum instruction_kind transfer = find_transfer(decoding, &instruction->is_conditional);

	if (transfer != INSTRUCTION_OTHER) {
		instruction->kind = transfer;
		find_target(decoding);
		return;
	}
	if (decoding_is(decoding, "mov") &&
	    strcmp(decoding->operands[0], decoding->operands[1]) == 0)
		instruction->kind = INSTRUCTION_NOP;
	find_reference(decoding);
	decoding_forget(decoding, register_number(decoding->operands[0]));
	if (decoding_is(decoding, "ldrd* ldrexd* umull* smull* umlal* smlal* vmov*"))
		decoding_forget(decoding, register_number(decoding->operands[1]));
	if (decoding_is(decoding, "pop* ldm*"))
		decoding->known.mask = 0;
	find_literal(decoding);
}

const struct instruction_set arm_instructions = {
	.llvm_target = "ARM",
	.llvm_triples = { "armv8a-linux-gnueabihf", "thumbv8a-linux-gnueabihf" },
	.llvm_features =
		(const struct llvm_features[]){
			{ 14, "+v8.6a,+neon,+crypto,+crc,+dotprod,+fullfp16,+fp16fml" },
			{ 0 },
		},
	/* Transfers are told by their operands too, so they are left to refine(). */
	.mnemonics = {
		.atomics = "ldrex* strex* ldaex* stlex* swp*",
		.moves = "mov* vmov* ld* st* vld* vst* push* pop* vpush* vpop*",
		.nops = "nop*",
	},
	.invalid_bytes = invalid_bytes,
	.refine = refine,
	/* r4 to r11. */
	.preserved_registers = 0xff0,
	.guess_mode = guess_mode,
};
