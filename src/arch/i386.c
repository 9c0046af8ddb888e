#include <elf.h>

#include "arch/x86.h"

/* With so few registers, code that cannot be read is likely to have another use for %ebp. */
static struct arch_stack_effect look_ahead(const struct arch_code *code, bool stop_at_call)
{
	struct arch_stack_effect effect = x86_look_ahead(code, stop_at_call);

	effect.has_no_record = effect.event == ARCH_EVENT_UNKNOWN;
	return effect;
}

static const uint8_t perf_registers[] = {
	X86_PERF_AX, X86_PERF_CX, X86_PERF_DX, X86_PERF_BX, X86_PERF_SP,
	X86_PERF_BP, X86_PERF_SI, X86_PERF_DI, X86_PERF_IP,
};

/* The order of struct sigcontext. */
static const uint8_t signal_slots[] = { 11, 10, 9, 8, 7, 6, 5, 4, 14 };

static const struct arch_sigreturn sigreturns[] = {
	/* pop %eax; mov $119, %eax; int $0x80 */
	{ "\x58\xb8\x77\x00\x00\x00\xcd\x80", 8, 4, signal_slots },
	/* mov $173, %eax; int $0x80. Three arguments and a siginfo precede the ucontext. */
	{ "\xb8\xad\x00\x00\x00\xcd\x80", 7, 12 + 128 + 20, signal_slots },
};

static const struct arch_unwind unwind = {
	.perf_registers = perf_registers,
	.register_count = ARRAY_SIZE(perf_registers),
	.pc = 8,
	.sp = 4,
	.fp = 5,
	.link = ARCH_NO_REGISTER,
	/* For __kernel_vsyscall. */
	.needs_vdso_table = true,
	.sigreturns = sigreturns,
	.sigreturn_count = ARRAY_SIZE(sigreturns),
	.decode_call = x86_decode_call,
	.look_ahead = look_ahead,
	.only_halts = x86_only_halts,
	.can_check_tables = true,
};

const struct arch arch_i386 = {
	.name = "i386",
	.machine_prefixes = (const char *const[]){ "i386", "i486", "i586", "i686", NULL },
	.elf_machine = EM_386,
	.word_bytes = 4,
	.unwind = &unwind,
};
