/* CPython's tables from bytecode to source lines, which have had three formats. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction at @offset_bytes, in the table of a code object of 3.@minor. */
uint32_t python_find_line(unsigned int minor, struct cursor table, uint32_t first_line,
			  uint64_t offset_bytes);
