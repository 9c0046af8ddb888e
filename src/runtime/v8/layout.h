/*
 * Where V8 keeps things. Its v8dbg_ symbols tell most of that. The rest is known for each version
 * that has been tried, and no other is read.
 */
#pragma once

#include "runtime/runtime.h"

enum v8_constant {
	V8_POINTER_BYTES,
	V8_TAGGED_BYTES,

	/* Offsets in objects. */
	V8_BYTECODE_DATA,
	V8_BYTECODE_POSITIONS,
	V8_CODE_DATA,
	V8_CODE_POSITIONS,
	V8_CODE_FLAGS,
	V8_CODE_SIZE,
	V8_FUNCTION_SHARED,
	V8_SHARED_SCOPE,
	V8_SHARED_SCRIPT,
	V8_STREAM_INSTRUCTIONS,

	/* Indexes in arrays. */
	V8_DEOPT_LITERALS,
	V8_DEOPT_INLININGS,
	V8_SCOPE_FIRST_LOCAL,

	V8_TYPE_BYTECODE,
	V8_TYPE_CODE,
	V8_TYPE_DEBUG_INFO,
	V8_TYPE_INTERPRETER_DATA,
	V8_TYPE_MAP,
	V8_TYPE_SCOPE,
	V8_TYPE_SCRIPT,
	V8_TYPE_SHARED,
	V8_TYPE_SHARED_WRAPPER,
	V8_TYPE_STREAM,
	V8_TYPE_BYTES,
	V8_TYPE_TRUSTED_BYTES,

	/* Maglev's and Turbofan's are the next two. */
	V8_KIND_BASELINE,
	V8_FRAME_ENTRY,
	V8_FRAME_CONSTRUCT_ENTRY,
	V8_FRAME_WASM,
	V8_REGISTER_BYTECODE,
	V8_REGISTER_OFFSET,
	V8_CONSTANT_COUNT
};

enum {
	V8_OPERAND_SCALES = 3
};

struct v8_layout {
	/* 113 for V8 11.3. 0 until the layout is known. */
	unsigned int version;
	uint32_t at[V8_CONSTANT_COUNT];
	/* The machine code that V8 generated when it was built. It includes the interpreter. */
	struct address_range builtins;
	/* By the scale of the operands and the opcode. 0 is not known. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][UINT8_MAX + 1];
};

/* Leaves the version at 0 if the process cannot be read yet. */
MUST_CHECK struct sonde_error *v8_layout_learn(const struct runtime_image *image,
					       struct v8_layout *layout);
