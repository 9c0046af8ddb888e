/* What single-stepping and breakpoints need to know of an architecture. */
#pragma once

#include "base/macros.h"

enum {
	STEPPING_MAX_REGISTERS = 34,
	STEPPING_MAX_TRAP_BYTES = 4,
	/* Enough for any one instruction. */
	STEPPING_CODE_BYTES = 16,
};

enum step_class {
	STEP_PLAIN,
	STEP_CALL,
	STEP_RETURN,
	STEP_JUMP,
	STEP_CONDITIONAL,
	STEP_SYSCALL,
	/* From the kernel to what it had interrupted. Only a hardware trace sees one. */
	STEP_KERNEL_RETURN,
	/* A trap between these two makes the store fail, so the pair cannot be stepped. */
	STEP_LOAD_EXCLUSIVE,
	STEP_STORE_EXCLUSIVE,
	STEP_CLASS_COUNT
};

struct step_instruction {
	enum step_class class;
	/* 0 where it takes more than the opcode to tell: x86's plain instructions and jumps. */
	uint8_t size_bytes;
	/* Of a direct jump or branch, on architectures that have exclusive loads. Else 0. */
	int32_t displacement;
};

/* Registers go by their index among the 64-bit words of NT_PRSTATUS. */
struct arch_stepping {
	uint8_t register_count;
	uint8_t pc;
	uint8_t sp;
	/* ARCH_NO_REGISTER where a call pushes its return address. */
	uint8_t link;
	uint8_t syscall_number;
	/* A system call's result replaces its number, or else its first argument. */
	uint8_t syscall_result;
	uint8_t syscall_bytes;
	uint16_t sigreturn_number;

	/* The bit that makes the CPU step, if a program can see it and so keep it. Else 0. */
	uint8_t flags;
	uint64_t step_flag;

	uint8_t trap[STEPPING_MAX_TRAP_BYTES];
	uint8_t trap_bytes;
	/* How far past the trap the program counter is left, and the si_code of its SIGTRAP. */
	uint8_t trap_advance_bytes;
	int trap_code;

	struct step_instruction (*classify)(const uint8_t code[STEPPING_CODE_BYTES]);
};

extern const struct arch_stepping x86_64_stepping, arm64_stepping;
