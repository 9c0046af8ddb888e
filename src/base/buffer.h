/*
 * Bytes or text built piece by piece. A zeroed buffer is empty and ready. Running out of memory is
 * remembered, so that a run of appends needs one check at its end.
 */
#pragma once

#include <stdarg.h>

#include "base/vec.h"

struct buffer {
	VEC(char) bytes;
	bool failed;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t size_bytes);
void buffer_append_string(struct buffer *buffer, const char *string);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);

/* Appends zeros until the size is a multiple of @alignment. */
void buffer_align(struct buffer *buffer, size_t alignment);

/* The content as a string, valid until the next change. */
static inline const char *buffer_string(const struct buffer *buffer)
{
	return buffer->bytes.count ? buffer->bytes.items : "";
}

MUST_CHECK static inline struct sonde_error *buffer_check(const struct buffer *buffer)
{
	return buffer->failed ? error_no_memory() : NULL;
}

/* Empties the buffer and keeps its memory. */
static inline void buffer_clear(struct buffer *buffer)
{
	buffer->bytes.count = 0;
}

/* Removes the first @size_bytes, which are there. */
void buffer_drop_front(struct buffer *buffer, size_t size_bytes);

void buffer_free(struct buffer *buffer);

static inline void buffer_swap(struct buffer *a, struct buffer *b)
{
	struct buffer first = *a;

	*a = *b;
	*b = first;
}
