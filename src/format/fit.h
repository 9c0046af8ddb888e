/* Fitting text into few columns: names by shortening them, and sentences by wrapping. */
#pragma once

#include "base/buffer.h"

/*
 * Returns @name if it fits in @columns, and otherwise a shorter form that lives in @scratch. What
 * goes first is the content of brackets, innermost first; then the outer scopes; then the end:
 *
 *	std::vector<std::pair<...>>::push_back
 *	std::vector<...>::push_back
 *	...::push_back
 *	push_...
 *
 * A name with no scopes loses its middle, because it may end in a file and a line.
 * Write the result with text_write(). If memory runs out, it is empty and @scratch says so.
 */
const char *fit_name(const char *name, size_t columns, struct buffer *scratch);

/*
 * Moves @text past one line of at most @columns, which is at least 4, and returns the line's
 * length in bytes. A line ends at a line break, or else at a space if it has one.
 */
size_t fit_line(const char **text, size_t columns);
