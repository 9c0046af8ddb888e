/*
 * What JavaScript runs as: bytecode, and the machine code of V8's compilers. Both move and are
 * freed, so what is kept of each is checked against the process before a later sample uses it.
 */
#pragma once

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/prologues.h"

enum {
	V8_IDENTITY_PIECES = 4
};

struct v8_inlining {
	struct v8_function function;
	struct v8_position call;
};

struct v8_code {
	enum {
		V8_BYTECODE,
		V8_BASELINE,
		V8_OPTIMISED,
		/* Of no function, such as a regular expression. */
		V8_STUB,
	} kind;
	/* Of the instructions, or of the whole array of bytecode. */
	struct address_range range;
	struct v8_function function;
	v8_position_vec positions;
	VEC(struct v8_inlining) inlinings;
	v8_frameless_vec frameless;
	/* Of baseline code: the pointer that its frames hold. */
	uint64_t bytecode;

	/* A new object often has the address of an old one, and even the same pointers. */
	struct iovec identity[V8_IDENTITY_PIECES];
	uint64_t identity_hash;
	/* The last closure that ran it and, for bytecode, the sample for which that was asked. */
	uint64_t closure, asked_ns;
	/* Earlier samples may be of the other code that was here just before. */
	uint64_t trusted_from_ns;
	/* When it was first and last seen to be there, and first seen not to be. */
	uint64_t found_ns, checked_ns, missed_ns;
};

struct v8_codes {
	struct v8_functions functions;
	struct frame_table *frames;
	/* The number of the marker for a function that could not be read. */
	uint32_t unknown;
	/* In the order of their addresses. */
	VEC(struct v8_code *) known;
	size_t size_bytes;
};

/* Leaves it empty and ready. */
void v8_codes_free(struct v8_codes *codes);

/* Starts afresh if a program that keeps making code has filled it. */
void v8_codes_trim(struct v8_codes *codes);

/* What a frame holds. The collector may have moved either since, and @closure is often dead. */
struct v8_frame_slots {
	uint64_t closure, bytecode;
};

/* What a closure leads to now. It may confirm what is known otherwise, but proves nothing. */
struct v8_hint {
	/* The address of the SharedFunctionInfo, or 0. */
	uint64_t shared;
	/* It is a function of V8's own, which has no script. */
	bool is_builtin;
};

struct v8_hint v8_read_hint(struct v8_heap *heap, uint64_t closure);

/* Each yields null unless the code can be confirmed, and is valid until the next call of either. */
MUST_CHECK struct sonde_error *v8_find_bytecode(struct v8_codes *codes,
						const struct sampled_thread *thread,
						struct v8_frame_slots slots, struct v8_code **code);
MUST_CHECK struct sonde_error *v8_find_machine_code(struct v8_codes *codes,
						    const struct sampled_thread *thread,
						    uint64_t address, uint64_t closure,
						    struct v8_code **code);

/* Appends the frames at @offset, innermost first. V8_NO_OFFSET gives the function with no line. */
MUST_CHECK struct sonde_error *v8_code_add_frames(struct v8_codes *codes, struct v8_code *code,
						  uint32_t offset, u32_vec *frames);
