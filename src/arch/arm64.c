#include <elf.h>

#include "arch/arm64.h"
#include "arch/calling.h"
#include "arch/encoding.h"
#include "arch/stepping.h"

static bool decode_call(const uint8_t before[8], unsigned int mode UNUSED, struct arch_call *call)
{
	uint32_t word = encoding_le32(before + 4);

	*call = (struct arch_call){ .is_direct = (word & 0xfc000000) == 0x94000000 };
	if (call->is_direct)
		call->displacement = encoding_signed(word, 26) * 4 - 4;
	/* The mask takes in blr and its authenticating forms. */
	return call->is_direct || (word & 0xfefff000) == 0xd63f0000;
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
	.pc = ARM64_PC,
	.sp = ARM64_SP,
	.fp = ARM64_FP,
	.link = ARM64_LR,
	/* A recording does not say how its kernel was configured. */
	.address_bits = (const uint8_t[]){ 48, 47, 42, 39, 52, 0 },
	.sigreturns = sigreturns,
	.sigreturn_count = ARRAY_SIZE(sigreturns),
	.decode_call = decode_call,
	.look_ahead = arm64_look_ahead,
};

const struct arch arch_arm64 = {
	.name = "arm64",
	.machine_prefixes = (const char *const[]){ "aarch64", NULL },
	.elf_machine = EM_AARCH64,
	.word_bytes = 8,
	.compat = &arch_arm,
	.unwind = &unwind,
	.stepping = &arm64_stepping,
	.calling = &arm64_calling,
};
