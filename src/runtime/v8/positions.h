/* V8's tables from offsets in bytecode or machine code to offsets in the source. */
#pragma once

#include "runtime/v8/layout.h"

#define V8_NO_OFFSET UINT32_MAX

struct v8_position {
	/* It holds from here to the next. */
	uint32_t code_offset;
	uint32_t source_offset;
	/* Counts the code's inlined calls from 1. 0 is the function itself. */
	uint32_t inlining;
	/* The number of its frame, or 0 until that is needed. */
	uint32_t frame;
};

typedef VEC(struct v8_position) v8_position_vec;

/* From a SourcePosition. */
struct v8_position v8_position_unpack(uint64_t packed);

/* Appends those of a source position table. */
MUST_CHECK struct sonde_error *v8_positions_decode(const struct v8_layout *layout,
						   struct cursor table, v8_position_vec *positions);

/* Appends those of baseline code, whose @table has the length of the code for each bytecode. */
MUST_CHECK struct sonde_error *v8_positions_of_baseline(const struct v8_layout *layout,
							struct cursor table, struct cursor bytecode,
							const v8_position_vec *of_bytecode,
							v8_position_vec *positions);

/* The first of @positions must be at offset 0. */
struct v8_position *v8_positions_find(const v8_position_vec *positions, uint32_t code_offset);
