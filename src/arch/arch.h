/*
 * What differs between processor architectures, as data. A descriptor is chosen at run time, from a
 * recording or an ELF file, so any host can read any architecture's profile.
 */
#pragma once

#include "base/macros.h"

enum {
	/* DWARF register numbers from here on are of no use to a stack walk. */
	ARCH_MAX_REGISTERS = 33,
	ARCH_NO_REGISTER = 0xff
};

/* Code that returns from a signal handler, and where the kernel left the interrupted registers. */
struct arch_sigreturn {
	uint8_t code[12];
	uint8_t code_bytes;
	/* From the stack pointer to an array of words. */
	uint16_t context_offset;
	/* Each register's index in that array, by DWARF number. */
	const uint8_t *slots;
};

/* The call instruction that a return address follows. */
struct arch_call {
	bool is_direct;
	/* Of a direct call: from the return address to the callee. */
	int64_t displacement;
};

enum arch_mode_hint {
	ARCH_MODE_NATIVE,
	/* Thumb. */
	ARCH_MODE_ALTERNATE,
	ARCH_MODE_UNKNOWN
};

/* The code that a frame runs next. */
struct arch_code {
	bool (*read)(void *context, uint64_t address, uint8_t bytes[4]);
	void *context;
	uint64_t address;
	enum arch_mode_hint mode;
	bool after_call;
	/* Both 0 if the extent of the function is not known. */
	uint64_t function_start, function_end;
	uint8_t word_bytes;
};

/* What that code does to the stack, for frames that no exact table describes. */
struct arch_stack_effect {
	enum {
		ARCH_EVENT_UNKNOWN,
		ARCH_EVENT_CALL,
		ARCH_EVENT_RETURN
	} event;
	/* The stack pointer at the event is the present value of register @base plus @sp_offset. */
	uint8_t base;
	int32_t sp_offset;
	/* If so, @base stands throughout for the word at @load_offset from that register. */
	bool is_base_loaded;
	int32_t load_offset;
	/*
	 * The registers that are loaded on the way, and from where, also counted from @base. The
	 * return address counts as the link register, or as the PC where there is none.
	 */
	uint64_t restored;
	int32_t offsets[ARCH_MAX_REGISTERS];
	/* If so, the return address is not in the frame but still in register @return_holder. */
	bool is_return_held;
	uint8_t return_holder;
	/* A realigned frame may restore the frame pointer from this far past where it points. */
	bool is_fp_at_fp;
	int32_t fp_offset;
	/* The caller's registers that cannot be found. */
	uint64_t lost;
	/* With no event: the frame pointer cannot be taken for this frame's either. */
	bool has_no_record;
};

/* How stacks are walked. Registers go by their DWARF numbers. */
struct arch_unwind {
	/* Each register's PERF_REG_* number. */
	const uint8_t *perf_registers;
	uint8_t register_count;

	uint8_t pc;
	uint8_t sp;
	/*
	 * Points at a record of the caller's frame pointer and the return address, if there is one.
	 */
	uint8_t fp;
	/* Where a call leaves the return address; ARCH_NO_REGISTER if it pushes it. */
	uint8_t link;

	/* The bits of a return address that choose the instruction set. */
	uint8_t mode_mask;
	/* Where return addresses carry a signature: the widths an address may have, ending in 0. */
	const uint8_t *address_bits;

	/*
	 * The vdso has code that saves registers and keeps no frame pointer, so its table is
	 * needed.
	 */
	bool needs_vdso_table;

	const struct arch_sigreturn *sigreturns;
	size_t sigreturn_count;

	/* Whether the 8 bytes before a return address, whose mode bits are @mode, end in a call. */
	bool (*decode_call)(const uint8_t before[8], unsigned int mode, struct arch_call *call);
	/* Reads on to the function's return, or with @stop_at_call to a call that comes first. */
	struct arch_stack_effect (*look_ahead)(const struct arch_code *code, bool stop_at_call);
	/* look_ahead() reads whole functions, and is worth asking where a table leads nowhere. */
	bool can_check_tables;
	/*
	 * Optional: whether the code can only come to a halt, as at the end of a thread or fiber.
	 */
	bool (*only_halts)(const struct arch_code *code);
};

/* Where control goes from one instruction. */
struct arch_flow {
	enum {
		FLOW_INVALID,
		FLOW_NEXT,
		FLOW_CALL,
		FLOW_JUMP,
		FLOW_BRANCH,
		FLOW_RETURN
	} kind;
	uint8_t size_bytes;
	/* From the instruction to its target, unless that is computed. */
	bool is_direct;
	int64_t displacement;
	/* The computed target is in a fixed slot, as that of a function in a library is. */
	bool is_through_slot;
};

/* How functions are called. Registers go by their DWARF numbers. */
struct arch_calling {
	/* The first integer arguments, in C and in Go. */
	uint8_t arguments[4], go_arguments[4];
	/* Points at the goroutine that runs. */
	uint8_t goroutine;
	struct arch_flow (*decode_flow)(const uint8_t *code, size_t size_bytes);
	/* Each register's index in the kernel's struct pt_regs. Null if that is its number. */
	const uint8_t *saved_slots;
};

struct arch {
	const char *name;
	/* What `uname -m` may start with, ending in null. */
	const char *const *machine_prefixes;
	uint16_t elf_machine;
	uint8_t word_bytes;
	bool big_endian;
	/* 0 for the usual 64. */
	uint16_t cache_line_bytes;
	/* The architecture of 32-bit processes under this one's kernel, or null. */
	const struct arch *compat;
	/* Null where sonde relies on the kernel's call chains. */
	const struct arch_unwind *unwind;
	/* Null where sonde cannot single-step or set breakpoints. */
	const struct arch_stepping *stepping;
	/* Null where sonde cannot time calls. */
	const struct arch_calling *calling;
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64, arch_arm, arch_riscv64, arch_ppc64le,
	arch_s390x;

/* These return null for an architecture that has no descriptor. */
const struct arch *arch_from_elf(uint16_t elf_machine, bool is_64_bit, bool big_endian);
/* Takes what `uname -m` prints, as perf.data stores it, or a descriptor's name. Accepts null. */
const struct arch *arch_from_name(const char *name);
/* The running kernel's, which may be wider than this program's. */
const struct arch *arch_host(void);

/* Where the register with this DWARF @number is among those that @mask samples. */
static inline unsigned int arch_register_index(const struct arch *arch, uint64_t mask,
					       unsigned int number)
{
	return __builtin_popcountll(mask &
				    ((UINT64_C(1) << arch->unwind->perf_registers[number]) - 1));
}

/* For perf_event_attr.sample_regs_user. 0 if @arch is null or its stacks cannot be unwound. */
uint64_t arch_sample_registers(const struct arch *arch);
