#include <elf.h>

#include "arch/encoding.h"
#include "arch/stepping.h"
#include "arch/x86.h"

size_t x86_modrm_instruction_bytes(uint8_t modrm, uint8_t sib)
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
		    x86_modrm_instruction_bytes(code[1], length > 2 ? code[2] : 0) == length)
			return true;
	}
	return false;
}

/* Recognises the instructions at which a function that keeps a frame pointer has not set it. */
struct arch_stack_effect x86_look_ahead(const struct arch *arch, const struct arch_code *code)
{
	const struct arch_unwind *unwind = arch->unwind;
	struct arch_stack_effect stack_effect = { .base = unwind->sp };
	uint8_t bytes[4];

	if (code->after_call || !code->read(code->context, code->address, bytes))
		return stack_effect;

	uint32_t word = encoding_le32(bytes);
	uint32_t move = (arch->word_bytes == 8 && bytes[0] == 0x48 ? word >> 8 : word) & 0xffff;
	bool is_endbr = (word & 0xfeffffff) == 0xfa1e0ff3;

	/* mov %sp, %bp, in its two encodings, comes after push %bp. */
	if (move == 0xe589 || move == 0xec8b)
		stack_effect.offsets[unwind->pc] = arch->word_bytes;
	/* push %bp; ret; ret $n */
	else if (bytes[0] != 0x55 && bytes[0] != 0xc3 && bytes[0] != 0xc2 && !is_endbr)
		return stack_effect;
	stack_effect.event = ARCH_EVENT_RETURN;
	stack_effect.restored = UINT64_C(1) << unwind->pc;
	stack_effect.sp_offset = stack_effect.offsets[unwind->pc] + arch->word_bytes;
	return stack_effect;
}

static struct arch_stack_effect look_ahead(const struct arch_code *code, bool stop_at_call UNUSED)
{
	return x86_look_ahead(&arch_x86_64, code);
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
	.look_ahead = look_ahead,
};

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.machine_prefixes = (const char *const[]){ "x86_64", "amd64", NULL },
	.elf_machine = EM_X86_64,
	.word_bytes = 8,
	.compat = &arch_i386,
	.unwind = &unwind,
	.stepping = &x86_64_stepping,
};
