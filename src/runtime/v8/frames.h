/* Says which functions one of V8's frames runs, and which frame a sample's leaf belongs to. */
#pragma once

#include "arch/signature.h"
#include "runtime/v8/code.h"
#include "runtime/v8/regions.h"

enum {
	V8_HINT_SLOTS = 61
};

struct v8 {
	struct runtime_reader reader;
	struct v8_layout layout;
	struct v8_heap heap;
	struct v8_regions regions;
	struct v8_codes codes;
	/* Where calls return to the interpreter. The values mean nothing. */
	struct index_map interpreter_returns;
	/* Each serves the samples from before it was read. */
	struct v8_known_hint {
		uint64_t closure, read_ns;
		struct v8_hint hint;
	} hints[V8_HINT_SLOTS];
	/* The number of a marker, or 0 until it is needed. */
	uint32_t wasm;
	bool has_named_wasm;
};

/* The reading of one sample. */
struct v8_walk {
	struct v8 *v8;
	const struct sampled_thread *thread;
	struct managed_stack *stack;
	/* The frames may only be left over from earlier calls. */
	bool is_tentative;
};

struct v8_frame {
	uint64_t pc, sp, fp;
};

/* A word of the copy, or 0. */
static inline uint64_t v8_stack_word(const struct v8_walk *walk, uint64_t address)
{
	uint64_t word;

	return thread_stack_word(walk->thread, address, &word) ? word : 0;
}

/* Takes off the signature that a return address may have. */
static inline uint64_t v8_strip(const struct v8_walk *walk, uint64_t word)
{
	return walk->thread->arch->unwind->address_bits ? word & UNSIGNED_ADDRESS_MASK : word;
}

/* Whether @pc is in builtins or generated code. */
static inline bool v8_owns(const struct v8_walk *walk, uint64_t pc)
{
	return v8_regions_find(&walk->v8->regions, pc) >= V8_BUILTINS;
}

/* Whether what is at @fp could be a frame of V8's. */
bool v8_may_be_frame(const struct v8_walk *walk, uint64_t fp);

/* Adds the step for a frame that has made a call. */
MUST_CHECK struct sonde_error *v8_add_step(struct v8_walk *walk, struct v8_frame frame);

/* Adds the step for the sampled instruction, which is V8's. */
MUST_CHECK struct sonde_error *v8_add_leaf_step(struct v8_walk *walk);
