/*
 * Memory for many small objects that die together. Objects never move. A zeroed arena is empty and
 * ready. Every function returns null when memory runs out.
 */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left_bytes;
};

/* Zeroed, and aligned for any 64-bit type. */
void *arena_alloc(struct arena *arena, size_t size_bytes);
void *arena_copy(struct arena *arena, const void *bytes, size_t size_bytes);

/* Copies @length bytes and adds a terminator. */
char *arena_strndup(struct arena *arena, const char *string, size_t length);
char *arena_strdup(struct arena *arena, const char *string);
PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/* With a space between them. */
char *arena_join(struct arena *arena, const char *const *words, size_t count);

void arena_free(struct arena *arena);
