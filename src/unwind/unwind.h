/*
 * From a sample's user registers and its copy of the stack to a call chain. A walk that cannot
 * prove the next frame stops and says why: it never guesses one.
 */
#pragma once

#include "arch/arch.h"
#include "base/notes.h"
#include "perfdata/managed.h"
#include "perfdata/truncation.h"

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

/* A copy of some of the process's memory. */
struct unwind_memory {
	uint64_t start;
	const void *bytes;
	size_t size_bytes;
};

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
	/* If not 0, where the thread really was when the other registers were taken. */
	uint64_t pc;

	/* PERF_SAMPLE_STACK_USER, as far as the kernel filled it. */
	const void *stack;
	size_t stack_bytes;
	/* Optional: the stack that Go has switched from. */
	struct unwind_memory other_stack;

	/* Optional: what follows PERF_CONTEXT_USER in the kernel's frame-pointer chain. */
	const void *kernel_chain;
	size_t kernel_chain_count;

	/* Optional: what a runtime has said of this stack. */
	const struct managed_stack *managed;

	unwind_find_mapping *find_mapping;
	void *context;
	/* Optional: whether generated code that calls this function has pushed one word, and no
	 * more. */
	bool (*is_called_by_trampoline)(const char *function);
};

struct unwind_place {
	/* 0 past the end of the copy. It may be only a lower bound. */
	uint64_t sp;
	/* Null unless the frame is a runtime's generated code. */
	const struct managed_step *step;
};

struct unwind_chain {
	/*
	 * Leaf first, and valid until the next walk. The first is the sampled instruction. The
	 * others are return addresses, to be looked up one byte earlier. A frame that made no call
	 * (one that a signal interrupted, the handler's way back, a fiber's root) is given as its
	 * exact address plus one, so the same rule holds for it, also once the chain is stored in a
	 * file.
	 */
	const uint64_t *addresses;
	size_t count;
	/* Only with a managed stack: one for each address. */
	const struct unwind_place *places;
	/* Once that is woven in: it has only a marker for its frames. */
	bool is_stand_in;
	/*
	 * A sample with no user state, as of a kernel thread, counts as whole. Wherever the next
	 * frame lies beyond the copy, this is TRUNCATION_SMALL_COPY: the walk cannot tell why.
	 */
	enum truncation truncation;
	/* With that cause, the least that the copy would have had to hold. */
	uint64_t stack_start;
	size_t needed_bytes;
	/* If it stopped between Go's stack and C's, where the walk would go on. */
	uint64_t other_stack_start;
	/* How many addresses came from the copy. The rest are on that other stack. */
	size_t copied_count;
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
