#include <elf.h>

#include "arch/arm.h"
#include "arch/encoding.h"

static bool decode_arm_call(uint32_t word, struct arch_call *call)
{
	bool switches_mode = (word & 0xfe000000) == 0xfa000000;

	call->is_direct = switches_mode || (word & 0x0f000000) == 0x0b000000;
	if (call->is_direct)
		call->displacement =
			encoding_signed(word, 24) * 4 + 4 + (switches_mode ? word >> 23 & 2 : 0);
	return call->is_direct || (word & 0x0ffffff0) == 0x012fff30;
}

/* The target of a blx is rounded down to a word, so it may lie 2 bytes before the one given. */
static bool decode_thumb_call(uint32_t first, uint32_t second, struct arch_call *call)
{
	call->is_direct = (first & 0xf800) == 0xf000 && (second & 0xc000) == 0xc000;
	if (call->is_direct)
		call->displacement = arm_thumb_branch_displacement(first, second);
	return call->is_direct || (second & 0xff87) == 0x4780;
}

static bool decode_call(const uint8_t before[8], unsigned int mode, struct arch_call *call)
{
	*call = (struct arch_call){ 0 };
	if (mode)
		return decode_thumb_call(encoding_le16(before + 4), encoding_le16(before + 6),
					 call);
	/* Before blx existed, an indirect call was "mov lr, pc" and a jump. */
	return decode_arm_call(encoding_le32(before + 4), call) ||
	       encoding_le32(before) == 0xe1a0e00f;
}

/* DWARF, perf and struct sigcontext agree: r0 to r15. */
static const uint8_t register_order[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

enum {
	/* The ucontext's head, and three words that describe the fault. */
	CONTEXT_OFFSET = 20 + 12,
	SIGINFO_BYTES = 128
};

/* "mov r7, #119 or #173; svc #0" as ARM, as Thumb-2 and as Thumb. */
static const struct arch_sigreturn sigreturns[] = {
	{ "\x77\x70\xa0\xe3\x00\x00\x00\xef", 8, CONTEXT_OFFSET, register_order },
	{ "\x4f\xf0\x77\x07\x00\xdf", 6, CONTEXT_OFFSET, register_order },
	{ "\x77\x27\x00\xdf", 4, CONTEXT_OFFSET, register_order },
	{ "\xad\x70\xa0\xe3\x00\x00\x00\xef", 8, SIGINFO_BYTES + CONTEXT_OFFSET, register_order },
	{ "\x4f\xf0\xad\x07\x00\xdf", 6, SIGINFO_BYTES + CONTEXT_OFFSET, register_order },
	{ "\xad\x27\x00\xdf", 4, SIGINFO_BYTES + CONTEXT_OFFSET, register_order },
};

static const struct arch_unwind unwind = {
	.perf_registers = register_order,
	.register_count = ARRAY_SIZE(register_order),
	.pc = ARM_PC,
	.sp = ARM_SP,
	/* Compilers and instruction sets disagree on both the register and the record. */
	.fp = ARCH_NO_REGISTER,
	.link = ARM_LR,
	.mode_mask = 1,
	.sigreturns = sigreturns,
	.sigreturn_count = ARRAY_SIZE(sigreturns),
	.decode_call = decode_call,
	.look_ahead = arm_look_ahead,
};

const struct arch arch_arm = {
	.name = "arm",
	.machine_prefixes = (const char *const[]){ "arm", NULL },
	.elf_machine = EM_ARM,
	.word_bytes = 4,
	.unwind = &unwind,
};
