#include <elf.h>

#include "arch/arch.h"
#include "arch/encoding.h"
#include "arch/stepping.h"

enum {
	FP = 29,
	LR,
	SP,
	PC
};

static bool decode_call(const uint8_t before[8], unsigned int mode UNUSED, struct arch_call *call)
{
	uint32_t word = encoding_le32(before + 4);

	*call = (struct arch_call){ .is_direct = (word & 0xfc000000) == 0x94000000 };
	if (call->is_direct)
		call->displacement = encoding_signed(word, 26) * 4 - 4;
	/* The mask takes in blr and its authenticating forms. */
	return call->is_direct || (word & 0xfefff000) == 0xd63f0000;
}

/* Recognises the first and last instructions of a function, at which it has no frame. */
static struct arch_stack_effect look_ahead(const struct arch_code *code, bool stop_at_call UNUSED)
{
	struct arch_stack_effect stack_effect = { .base = SP };
	uint8_t bytes[4];

	if (code->after_call || !code->read(code->context, code->address, bytes))
		return stack_effect;

	uint32_t word = encoding_le32(bytes);
	/* ret; paciasp, pacibsp, autiasp and autibsp; bti c */
	bool is_bare =
		word == 0xd65f03c0 || (word & 0xffffff3f) == 0xd503233f || word == 0xd503245f;
	/* stp x29, x30, [sp, #-n]! */
	bool pushes_record = (word & 0xffc07fff) == 0xa9807bfd;

	if (is_bare || pushes_record)
		stack_effect.event = ARCH_EVENT_RETURN;
	return stack_effect;
}

/* DWARF, perf and struct sigcontext agree: x0 to x30, sp, pc. */
static const uint8_t register_order[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };

static const struct arch_sigreturn sigreturns[] = {
	/* mov x8, #139; svc #0. First come a siginfo, the ucontext's head and the fault address. */
	{ "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, 128 + 176 + 8, register_order },
};

static const struct arch_unwind unwind = {
	.perf_registers = register_order,
	.register_count = ARRAY_SIZE(register_order),
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	/* A recording does not say how its kernel was configured. */
	.address_bits = (const uint8_t[]){ 48, 47, 42, 39, 52, 0 },
	.sigreturns = sigreturns,
	.sigreturn_count = ARRAY_SIZE(sigreturns),
	.decode_call = decode_call,
	.look_ahead = look_ahead,
};

const struct arch arch_arm64 = {
	.name = "arm64",
	.machine_prefixes = (const char *const[]){ "aarch64", NULL },
	.elf_machine = EM_AARCH64,
	.word_bytes = 8,
	.compat = &arch_arm,
	.unwind = &unwind,
	.stepping = &arm64_stepping,
};
