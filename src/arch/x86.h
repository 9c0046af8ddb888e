/* What x86-64 and i386 share. */
#pragma once

#include "arch/arch.h"

/* The kernel's PERF_REG_X86_* numbers, whose header only an x86 host has. */
enum {
	X86_PERF_AX,
	X86_PERF_BX,
	X86_PERF_CX,
	X86_PERF_DX,
	X86_PERF_SI,
	X86_PERF_DI,
	X86_PERF_BP,
	X86_PERF_SP,
	X86_PERF_IP,
	X86_PERF_R8 = 16
};

/* The length of an instruction with a one-byte opcode, from its ModRM and SIB bytes. */
size_t x86_modrm_instruction_bytes(uint8_t modrm, uint8_t sib);

struct arch_stack_effect x86_look_ahead(const struct arch_code *code, bool stop_at_call);
bool x86_only_halts(const struct arch_code *code);
bool x86_decode_call(const uint8_t before[8], unsigned int mode, struct arch_call *call);
