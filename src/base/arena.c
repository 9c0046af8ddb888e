#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	FIRST_BLOCK_BYTES = 1 << 10,
	LARGEST_BLOCK_BYTES = 1 << 20
};

struct arena_block {
	struct arena_block *previous;
	size_t size_bytes;
	uint64_t bytes[];
};

static bool add_block(struct arena *arena, size_t needed_bytes)
{
	size_t size = arena->blocks ? 2 * MIN(arena->blocks->size_bytes, LARGEST_BLOCK_BYTES / 2)
				    : FIRST_BLOCK_BYTES;

	size = MAX(size, needed_bytes);
	struct arena_block *block = calloc(1, sizeof(*block) + size);
	if (!block)
		return false;
	*block = (struct arena_block){ arena->blocks, size };
	*arena = (struct arena){ block, (char *)block->bytes, size };
	return true;
}

void *arena_alloc(struct arena *arena, size_t size_bytes)
{
	if (size_bytes > SIZE_MAX / 2)
		return NULL;
	size_bytes = ALIGN_UP(size_bytes, sizeof(uint64_t));
	if ((!arena->blocks || size_bytes > arena->left_bytes) && !add_block(arena, size_bytes))
		return NULL;

	void *object = arena->next;
	arena->next += size_bytes;
	arena->left_bytes -= size_bytes;
	return object;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size_bytes)
{
	void *copy = arena_alloc(arena, size_bytes);

	return copy && size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *arena_strndup(struct arena *arena, const char *string, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);

	return copy && length ? memcpy(copy, string, length) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
	return arena_strndup(arena, string, strlen(string));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;

	char *copy = arena_strndup(arena, text, length);
	free(text);
	return copy;
}

char *arena_join(struct arena *arena, const char *const *words, size_t count)
{
	size_t size_bytes = 1;

	for (size_t i = 0; i < count; i++)
		size_bytes += strlen(words[i]) + 1;

	char *line = arena_alloc(arena, size_bytes), *end = line;

	for (size_t i = 0; line && i < count; i++)
		end = stpcpy(stpcpy(end, i ? " " : ""), words[i]);
	return line;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
