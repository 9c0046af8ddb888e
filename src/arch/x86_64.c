#include <elf.h>

#include "arch/encoding.h"
#include "arch/x86.h"

/* The length of an instruction with a one-byte opcode, from its ModRM and SIB bytes. */
static size_t modrm_instruction_bytes(uint8_t modrm, uint8_t sib)
{
	unsigned int mod = modrm >> 6, base = modrm & 7;
	size_t length = 2;

	if (mod == 3)
		return length;
	if (base == 4) {
		base = sib & 7;
		length++;
	}
	if (mod == 1)
		return length + 1;
	return mod == 2 || base == 5 ? length + 4 : length;
}

bool x86_decode_call(const uint8_t before[8], unsigned int mode UNUSED, struct arch_call *call)
{
	*call = (struct arch_call){ .is_direct = before[3] == 0xe8 };
	if (call->is_direct) {
		call->displacement = (int32_t)encoding_le32(before + 4);
		return true;
	}
	for (size_t length = 2; length <= 7; length++) {
		const uint8_t *code = before + 8 - length;

		if (code[0] == 0xff && (code[1] & 0x38) == 0x10 &&
		    modrm_instruction_bytes(code[1], length > 2 ? code[2] : 0) == length)
			return true;
	}
	return false;
}

static const uint8_t perf_registers[] = {
	X86_PERF_AX,     X86_PERF_DX,     X86_PERF_CX,     X86_PERF_BX,     X86_PERF_SI,
	X86_PERF_DI,     X86_PERF_BP,     X86_PERF_SP,     X86_PERF_R8,     X86_PERF_R8 + 1,
	X86_PERF_R8 + 2, X86_PERF_R8 + 3, X86_PERF_R8 + 4, X86_PERF_R8 + 5, X86_PERF_R8 + 6,
	X86_PERF_R8 + 7, X86_PERF_IP,
};

/* The order of struct sigcontext. */
static const uint8_t signal_slots[] = { 13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16 };

static const struct arch_sigreturn sigreturns[] = {
	/* mov $15, %rax; syscall */
	{ "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, 40, signal_slots },
	/* mov $15, %eax; syscall */
	{ "\xb8\x0f\x00\x00\x00\x0f\x05", 7, 40, signal_slots },
};

static const struct arch_unwind unwind = {
	.perf_registers = perf_registers,
	.register_count = ARRAY_SIZE(perf_registers),
	.pc = 16,
	.sp = 7,
	.fp = 6,
	.link = ARCH_NO_REGISTER,
	.sigreturns = sigreturns,
	.sigreturn_count = ARRAY_SIZE(sigreturns),
	.decode_call = x86_decode_call,
};

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.machine_prefixes = (const char *const[]){ "x86_64", "amd64", NULL },
	.elf_machine = EM_X86_64,
	.word_bytes = 8,
	.compat = &arch_i386,
	.unwind = &unwind,
};
