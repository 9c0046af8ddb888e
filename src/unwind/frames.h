/*
 * The frames of one walk, and the values in them. A step recovers only the PC, the stack pointer
 * and the frame pointer. Other registers are seldom needed, so they are found on demand by going
 * back through the rules of the frames already left.
 */
#pragma once

#include <endian.h>

#include "unwind/rule.h"

struct frame {
	uint64_t pc, sp, fp;
	/* Set when the frame is left by its rule's locations. */
	uint64_t cfa;
	bool has_cfa;
	bool has_fp;
	/* If not, @sp is a lower bound: on arm64, a frame record may lie anywhere in its frame. */
	bool has_sp;
	/* @pc is an instruction that was interrupted, and not a return address. */
	bool is_exact;
	const struct rule *rule;
	const struct managed_step *step;
};

struct frames {
	const struct unwind_sample *sample;
	/* The sampled process's. */
	const struct arch *arch;
	/* Leaf first. */
	struct frame *items;
	size_t count;

	uint64_t stack_start;
	/* Some read for the present step fell outside the copy. */
	bool missed_stack;
	/* An expression asked for a word just below the stack pointer, where the copy begins. */
	bool missed_red_zone;
	/* If not 0, the address that is read in place of that word. */
	uint64_t red_zone_stand_in;
	/* Limits the search for registers, which tables could otherwise make exponential. */
	unsigned int lookups_left;
};

/* For what is not in the copy. */
bool frames_read_elsewhere(struct frames *frames, uint64_t address, size_t size_bytes,
			   uint64_t *value);

/* Reads from the copy of the stack. Every architecture that is unwound is little-endian. */
static inline bool frames_read(struct frames *frames, uint64_t address, size_t size_bytes,
			       uint64_t *value)
{
	const struct unwind_sample *sample = frames->sample;
	uint64_t offset = address - frames->stack_start, bytes = 0;

	if (unlikely(offset > sample->stack_bytes || sample->stack_bytes - offset < size_bytes))
		return frames_read_elsewhere(frames, address, size_bytes, value);
	memcpy(&bytes, (const uint8_t *)sample->stack + offset, size_bytes);
	*value = le64toh(bytes);
	return true;
}

static inline bool frames_read_word(struct frames *frames, uint64_t address, uint64_t *value)
{
	/* With a constant size, each read is one load. */
	return likely(frames->arch->word_bytes == 8)
		       ? frames_read(frames, address, 8, value)
		       : frames_read(frames, (uint32_t)address, 4, value);
}

/* One of the 64-bit values in the sample's registers or kernel chain. */
uint64_t frames_sample_value(const struct frames *frames, const void *values, size_t index);

/* Register @number as it was sampled. */
bool frames_sampled_register(const struct frames *frames, unsigned int number, uint64_t *value);

/* Register @number as it is in @frame. */
bool frames_register(struct frames *frames, const struct frame *frame, unsigned int number,
		     uint64_t *value);

/* The value that @location, of @frame's rule, stands for. */
bool frames_evaluate(struct frames *frames, const struct frame *frame,
		     const struct location *location, uint64_t *value);

/* Register @number as it is in the caller of @frame, whose CFA is known. */
bool frames_restore(struct frames *frames, const struct frame *frame, unsigned int number,
		    uint64_t *value);
