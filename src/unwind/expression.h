/* The DWARF expressions that call-frame tables use for PLTs, signal frames and realigned stacks. */
#pragma once

#include "base/cursor.h"

/* The frame that an expression is about. A read returns false if the value cannot be had. */
struct expression_frame {
	bool (*read_register)(const struct expression_frame *frame, uint64_t number,
			      uint64_t *value);
	bool (*read_memory)(const struct expression_frame *frame, uint64_t address,
			    size_t size_bytes, uint64_t *value);
	uint8_t word_bytes;
};

/* @initial, unless null, is on the stack at the start. */
bool expression_evaluate(struct cursor code, const struct expression_frame *frame,
			 const uint64_t *initial, uint64_t *result);
