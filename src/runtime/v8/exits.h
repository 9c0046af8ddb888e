/*
 * Some versions of Maglev write no table of positions. But each of its checks and calls has an exit
 * to the interpreter, whose position is recorded, and those are seldom many instructions apart.
 */
#pragma once

#include "runtime/v8/positions.h"

struct v8_exits {
	/* The code's relocation info, which this reverses in place. */
	struct buffer *relocations;
	/* The offset of each exit, in ascending order. */
	u32_vec offsets;
	struct cursor code, safepoints;
};

/* Appends positions for the code before the first exit. */
MUST_CHECK struct sonde_error *v8_positions_of_exits(const struct arch *arch,
						     const struct v8_exits *exits,
						     v8_position_vec *positions);
