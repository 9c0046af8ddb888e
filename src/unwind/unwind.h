/*
 * From a sample's user registers and its copy of the stack to a call chain. A walk that cannot
 * prove the next frame stops and says why: it never guesses one.
 */
#pragma once

#include "arch/arch.h"
#include "base/notes.h"

struct binary;

/* An executable mapping of the sampled process, at the time of the sample. */
struct unwind_mapping {
	uint64_t start;
	uint64_t end;
	/* Where @start lies in the file. */
	uint64_t file_offset;
	/* Null if there is no file or it cannot be had. It must outlive the unwinder. */
	struct binary *binary;
	/*
	 * Generated code or the vdso: even without a binary, it is trusted to keep frame pointers.
	 */
	bool is_anonymous;
};

/* Returns false if no executable mapping holds @address. */
typedef bool unwind_find_mapping(void *context, uint64_t address, struct unwind_mapping *mapping);

struct unwind_sample {
	/* The kernel's. A 32-bit process is recognised by @register_abi. May be null. */
	const struct arch *arch;

	/* PERF_SAMPLE_REGS_USER: one 64-bit value for each bit of the mask. May be unaligned. */
	uint64_t register_abi;
	uint64_t register_mask;
	const void *registers;
	/* The registers and the kernel's chain are in the opposite byte order to the host's. */
	bool swap;
	/* The thread was read from outside, where its other registers cannot be seen. */
	bool has_only_pc_and_sp;

	/* PERF_SAMPLE_STACK_USER, as far as the kernel filled it. */
	const void *stack;
	size_t stack_bytes;

	/* Optional: what follows PERF_CONTEXT_USER in the kernel's frame-pointer chain. */
	const void *kernel_chain;
	size_t kernel_chain_count;

	unwind_find_mapping *find_mapping;
	void *context;
	/* Optional: whether generated code that calls this function has pushed one word, and no
	 * more. */
	bool (*is_called_by_trampoline)(const char *function);
};

enum unwind_end {
	/* The stack is whole. A sample with no user state, as of a kernel thread, ends so too. */
	UNWIND_ROOT,
	/* The next frame lies beyond the copy. */
	UNWIND_OUT_OF_STACK,
	/* Nothing tells how to leave the last frame, or what does leads nowhere. */
	UNWIND_NO_INFORMATION
};

struct unwind_chain {
	/*
	 * Leaf first, and valid until the next walk. The first is the sampled instruction. The
	 * others are return addresses, to be looked up one byte earlier. A frame that made no call
	 * (one that a signal interrupted, and the handler's way back) is given as its exact address
	 * plus one, so the same rule holds for it, also once the chain is stored in a file.
	 */
	const uint64_t *addresses;
	size_t count;
	enum unwind_end end;
};

/* Caches what it learns about each address. Use one for each thread. */
struct unwinder;

/* @notes, which may be null, hears of damaged tables. */
MUST_CHECK struct sonde_error *unwinder_new(struct notes *notes, struct unwinder **unwinder);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder, unwinder_free)

/* Fails only when memory runs out. */
MUST_CHECK struct sonde_error *unwinder_walk(struct unwinder *unwinder,
					     const struct unwind_sample *sample,
					     struct unwind_chain *chain);
