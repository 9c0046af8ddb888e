/* The instructions of x86-64 and i386, in AT&T syntax. */
#include <stdio.h>
#include <string.h>

#include "arch/x86.h"
#include "disasm/instruction_set.h"

enum {
	PREFIX_NOTRACK = 0x3e,
	PREFIX_BND = 0xf2,
	/* Registers go by their encoding. */
	EBX_AND_EBP = 1 << 3 | 1 << 5,
	/* mov (%esp), %REG; ret. With it, i386 code finds out where it is. */
	PC_THUNK = 0xc324048b,
	PC_THUNK_REGISTER_SHIFT = 11,
};

static size_t invalid_bytes(const uint8_t code[2] UNUSED, enum arch_mode_hint mode UNUSED)
{
	return 1;
}

static bool has_prefix(const struct decoding *decoding, uint8_t prefix)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					    0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	for (size_t i = 0; i < decoding->instruction.size_bytes; i++) {
		if (decoding->bytes[i] == prefix)
			return true;
		if (!memchr(prefixes, decoding->bytes[i], sizeof(prefixes)))
			break;
	}
	return false;
}

static uint64_t next_address(const struct decoding *decoding)
{
	return decoding->instruction.address + decoding->instruction.size_bytes;
}

static void refine_transfer(struct decoding *decoding)
{
	bool is_indirect = decoding->operands[0][0] == '*';
	bool bnd = has_prefix(decoding, PREFIX_BND);
	bool notrack = is_indirect && has_prefix(decoding, PREFIX_NOTRACK);
	uint64_t distance;

	/* On a transfer these bytes have other meanings, which LLVM misnames or leaves out. */
	if (bnd || notrack)
		snprintf(decoding->prefixes, sizeof(decoding->prefixes), "%s%s", bnd ? "bnd " : "",
			 notrack ? "notrack " : "");
	if (decoding->instruction.kind != INSTRUCTION_RETURN && decoding->operand_count == 1 &&
	    operand_number(decoding->operands[0], &distance))
		decoding_set_target(decoding, next_address(decoding) + distance);
}

static bool touches_memory(const struct decoding *decoding)
{
	for (size_t i = 0; i < decoding->operand_count; i++)
		if (decoding->operands[i][0] != '%' || strchr(decoding->operands[i], ':'))
			return true;
	return false;
}

static void refine_kind(struct decoding *decoding)
{
	if (instruction_transfers(&decoding->instruction))
		refine_transfer(decoding);
	else if (strstr(decoding->prefixes, "lock") ||
		 (decoding_is(decoding, "xchg*") && touches_memory(decoding)))
		decoding->instruction.kind = INSTRUCTION_ATOMIC;
}

/* Of "*%gs:0x10(%rip)" and the like. */
static uint64_t displacement(const char *operand)
{
	uint64_t number;

	return operand_number(operand + strcspn(operand, "-0123456789("), &number) ? number : 0;
}

static void refine_x86_64(struct decoding *decoding)
{
	refine_kind(decoding);
	for (size_t i = 0; i < decoding->operand_count; i++)
		if (strstr(decoding->operands[i], "(%rip)"))
			decoding_set_reference(decoding,
					       next_address(decoding) +
						       displacement(decoding->operands[i]));
}

/* The register that @text starts with, or of which it names a part. */
static int i386_register(const char *text)
{
	static const char *const names[] = { "ax al ah", "cx cl ch", "dx dl dh", "bx bl bh",
					     "sp",       "bp",       "si",       "di" };
	char name[3];

	if (*text != '%')
		return -1;
	snprintf(name, sizeof(name), "%.2s", text + 1 + (text[1] == 'e'));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (words_contain(names[i], name))
			return i;
	return -1;
}

/* A call to a thunk and an addition leave the address of the GOT in a register. */
static bool finds_got(struct decoding *decoding, int destination)
{
	uint64_t here = decoding->instruction.address, offset;
	uint32_t opcode, distance, thunk;

	if (!decoding_is(decoding, "addl") || decoding->operands[0][0] != '$' || destination < 0 ||
	    !decoding_read(decoding, here - 5, &opcode) || (opcode & 0xff) != 0xe8 ||
	    !decoding_read(decoding, here - 4, &distance) ||
	    !decoding_read(decoding, (uint32_t)(here + distance), &thunk) ||
	    thunk != (PC_THUNK | (uint32_t)destination << PC_THUNK_REGISTER_SHIFT))
		return false;
	operand_number(decoding->operands[0], &offset);
	decoding_learn(decoding, destination, here + offset);
	return true;
}

static void refine_i386(struct decoding *decoding)
{
	int destination = i386_register(decoding_last_operand(decoding));
	uint64_t got;

	refine_kind(decoding);
	/* Assemblers pad with "lea (%esi), %esi" and its longer forms. */
	if (decoding_is(decoding, "leal") &&
	    words_contain("(%esi) (%esi,%eiz) %cs:(%esi,%eiz)", decoding->operands[0]) &&
	    strcmp(decoding->operands[1], "%esi") == 0) {
		decoding->instruction.kind = INSTRUCTION_NOP;
		return;
	}
	for (size_t i = 0; i < decoding->operand_count; i++) {
		const char *base = strchr(decoding->operands[i], '(');

		if (base && decoding_recall(decoding, i386_register(base + 1), &got))
			decoding_set_reference(decoding, got + displacement(decoding->operands[i]));
	}
	if (finds_got(decoding, destination) || decoding_is(decoding, "push*"))
		return;
	decoding_forget(decoding, destination);
	/* These also write registers that are not their last operand. */
	if (decoding_is(decoding, "cpuid popal leave xchg* xadd*"))
		decoding->known.mask = 0;
	if (decoding->prefixes[0] ||
	    decoding_is(decoding, "mul* imul* div* idiv* cltd cwt* rdtsc* cmpxchg* lods* stos* "
				  "scas* cmps* movsb movsw movsl loop* int sysenter"))
		decoding->known.mask &= EBX_AND_EBP;
}

#define X86_COMMON                                                                        \
	.llvm_target = "X86", .invalid_bytes = invalid_bytes,                             \
	.prefixes = "lock rep repe repne notrack xacquire xrelease data16 data32 addr16 " \
		    "addr32 rex64 cs ds es fs gs ss",                                     \
	.mnemonics = {                                                                    \
		.calls = "call* lcall*",                                                  \
		.jumps = "jmp* ljmp*",                                                    \
		.branches = "j* loop* xbegin",                                            \
		.returns = "ret* lret* iret* sysret*",                                    \
		.moves = "mov* vmov* cmov* kmov* lods* stos* lddqu vlddqu push* "         \
			 "pop popq popl popw",                                            \
		.nops = "nop*",                                                           \
	}

const struct instruction_set x86_64_instructions = {
	X86_COMMON,
	.llvm_triples = { "x86_64-linux-gnu" },
	.refine = refine_x86_64,
};

const struct instruction_set i386_instructions = {
	X86_COMMON,
	.llvm_triples = { "i386-linux-gnu" },
	.refine = refine_i386,
	.preserved_registers = EBX_AND_EBP | 1 << 6 | 1 << 7,
};
