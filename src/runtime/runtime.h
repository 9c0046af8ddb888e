/*
 * A language runtime, as it is read from outside. Each is one descriptor. Its process runs on
 * meanwhile and is not trusted: any read may fail or yield anything, so every loop has a bound.
 */
#pragma once

#include "arch/arch.h"
#include "capture/image.h"
#include "runtime/frame_table.h"

/* A runtime's binary, as one process has it mapped. */
struct runtime_image {
	const struct runtime *runtime;
	const char *path;
	const struct image_symbols *symbols;
	/* What to add to the file's addresses. */
	uint64_t bias;
	pid_t pid;
};

/* Where the process has the symbol @name. Both ends are 0 if the binary lacks it. */
struct address_range runtime_image_find(const struct runtime_image *image, const char *name);

/* From the first to the last of the binary's executable segments. */
struct address_range runtime_image_code(const struct runtime_image *image);

enum read_timing {
	/* The thread has run on since its sample. */
	READ_LATE,
	/* It has not been on its CPU since, though it may start on another at any moment. */
	READ_PROMPT,
	/* It waits, and the recorder drops the sample if it turns out to have woken. */
	READ_ASLEEP,
};

/* A thread as a sample found it. */
struct sampled_thread {
	pid_t tid;
	uint64_t time_ns;
	enum read_timing timing;
	bool is_in_kernel;
	const struct arch *arch;
	/* By DWARF number. With READ_ASLEEP, all but the PC and the stack pointer are 0. */
	uint64_t registers[ARCH_MAX_REGISTERS];
	uint64_t pc, sp, fp;
	/* The copy of the stack, from @sp up. It may be unaligned. */
	const uint8_t *stack;
	size_t stack_bytes;
	/* The stack goes on past the copy. */
	bool is_copy_full;
};

/* False if the copy does not hold that word. */
static inline bool thread_stack_word(const struct sampled_thread *thread, uint64_t address,
				     uint64_t *word)
{
	uint64_t offset = address - thread->sp;

	if (offset > thread->stack_bytes || thread->stack_bytes - offset < sizeof(*word))
		return false;
	memcpy(word, thread->stack + offset, sizeof(*word));
	return true;
}

/* What is known of one process. A runtime embeds this. Only one thread uses it. */
struct runtime_reader {
	struct runtime_image image;
	struct frame_table *frames;
};

struct runtime {
	/* Of the language, for messages. */
	const char *name;
	/* A binary that defines either symbol is this runtime. */
	const char *signatures[2];

	/*
	 * Of the structure that starts with a struct runtime_reader, and is otherwise zeroed at
	 * first. 0 for a runtime that sonde does not read.
	 */
	size_t reader_bytes;
	/*
	 * Fills in @stack, which is empty. Frames that cannot be confirmed are left out or marked.
	 * An error means that this process can never be read, and says why.
	 */
	struct sonde_error *(*read)(struct runtime_reader *reader,
				    const struct sampled_thread *thread,
				    struct managed_stack *stack);
	/* Frees what the reader points to. */
	void (*close)(struct runtime_reader *reader);
	/* Its frames are on the heap, so a late read can only say that they are unknown. */
	bool needs_prompt_reads;
	/* If not 0, the longest that a sample should wait for a late read. */
	int patience_ms;

	/* Optional, for a runtime that is not read: how it can be made to name its functions. */
	const char *remedy;
};

extern const struct runtime runtime_python, runtime_hotspot, runtime_v8;

/* Null if the binary with these symbols is no runtime. */
const struct runtime *runtime_recognise(const struct image_symbols *symbols);

/* Whether the code called @name in a perf map stands for an interpreted function. */
bool runtime_interprets(const char *name);

/* Whether the native function @name may be called from such code, which keeps no frame record. */
bool runtime_calls_by_trampoline(const char *name);
