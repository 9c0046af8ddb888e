#include <elf.h>

#include "arch/calling.h"
#include "arch/stepping.h"
#include "arch/x86.h"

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
	.look_ahead = x86_look_ahead,
	.only_halts = x86_only_halts,
	.can_check_tables = true,
};

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.machine_prefixes = (const char *const[]){ "x86_64", "amd64", NULL },
	.elf_machine = EM_X86_64,
	.word_bytes = 8,
	.compat = &arch_i386,
	.unwind = &unwind,
	.stepping = &x86_64_stepping,
	.calling = &x86_64_calling,
};
