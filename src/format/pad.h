/*
 * One cell of a table whose widths are settled beforehand, as those of a stream must be. Text goes
 * through text_write(), and is padded by its width on a terminal, which printf() does not know.
 */
#pragma once

#include "base/text.h"

/* Fills what is left of @columns, if @filled has left anything. */
static inline void pad_rest(FILE *stream, size_t filled, size_t columns)
{
	fprintf(stream, "%*s", (int)(columns - MIN(columns, filled)), "");
}

static inline void pad_write_left(FILE *stream, const char *text, size_t columns)
{
	text_write(stream, text);
	pad_rest(stream, text_width(text), columns);
}

static inline void pad_write_right(FILE *stream, const char *text, size_t columns)
{
	pad_rest(stream, text_width(text), columns);
	text_write(stream, text);
}
