/* Where the code that V8 compiles has no frame of its own: in its prologue and its epilogues. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/vec.h"

struct v8_frameless {
	/* Offsets of the first and the last instruction. */
	uint32_t first, last;
	/* What holds the return address. ARCH_NO_REGISTER for the stack, under @pushed_words. */
	uint8_t return_register, pushed_words;
};

typedef VEC(struct v8_frameless) v8_frameless_vec;

MUST_CHECK struct sonde_error *v8_find_frameless(const struct arch *arch, struct cursor code,
						 bool is_baseline, v8_frameless_vec *spans);
