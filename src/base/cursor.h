/*
 * The one way to read untrusted bytes. A read past the end yields zero or null and marks the cursor
 * as failed, so that a parser reads a whole structure and checks once. A loop whose count comes
 * from the input must bound that count with cursor_holds() first.
 */
#pragma once

#include <byteswap.h>

#include "base/error.h"

struct cursor {
	const uint8_t *start;
	const uint8_t *next;
	/* A failure moves this back to @next, so that every later read fails too. */
	const uint8_t *end;
	/* Where @start lies in its file, for messages. */
	uint64_t file_offset;
	/* The bytes are in the opposite order to the host's. */
	bool swap;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size_bytes)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";

	return (struct cursor){ .start = start, .next = start, .end = start + size_bytes };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->next;
}

static inline uint64_t cursor_offset(const struct cursor *cursor)
{
	return cursor->file_offset + (cursor->next - cursor->start);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->end = cursor->next;
}

/* Whether @count items of at least @item_bytes each are left. If not, the cursor fails. */
static inline bool cursor_holds(struct cursor *cursor, uint64_t count, size_t item_bytes)
{
	uint64_t total;

	if (unlikely(__builtin_mul_overflow(count, item_bytes, &total) ||
		     total > cursor_left(cursor)))
		cursor_fail(cursor);
	return !cursor->failed;
}

/* Steps over @count items and returns their address, which may be unaligned. */
static inline const void *cursor_array(struct cursor *cursor, uint64_t count, size_t item_bytes)
{
	const uint8_t *items = cursor->next;

	if (!cursor_holds(cursor, count, item_bytes))
		return NULL;
	cursor->next += count * item_bytes;
	return items;
}

static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size_bytes)
{
	return cursor_array(cursor, size_bytes, 1);
}

#define DEFINE_CURSOR_READ(bits, swapped)                                  \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cursor) \
	{                                                                  \
		uint##bits##_t value;                                      \
		if (unlikely(cursor_left(cursor) < sizeof(value))) {       \
			cursor_fail(cursor);                               \
			return 0;                                          \
		}                                                          \
		memcpy(&value, cursor->next, sizeof(value));               \
		cursor->next += sizeof(value);                             \
		return unlikely(cursor->swap) ? swapped(value) : value;    \
	}

DEFINE_CURSOR_READ(8, (uint8_t))
DEFINE_CURSOR_READ(16, bswap_16)
DEFINE_CURSOR_READ(32, bswap_32)
DEFINE_CURSOR_READ(64, bswap_64)

uint64_t cursor_uleb128(struct cursor *cursor);
int64_t cursor_sleb128(struct cursor *cursor);

/* Steps over a terminated string. Without a terminator it fails and returns "". */
const char *cursor_string(struct cursor *cursor);

/* Steps over @size_bytes and returns a cursor over just those, failed if they are not there. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size_bytes)
{
	const uint8_t *start = cursor->next;
	uint64_t file_offset = cursor_offset(cursor);
	bool failed = !cursor_bytes(cursor, size_bytes);

	return (struct cursor){ start, start, cursor->next, file_offset, cursor->swap, failed };
}

/* A cursor from @offset after the start of @whole to its end, failed if that is out of range. */
struct cursor cursor_at(const struct cursor *whole, uint64_t offset);

MAKES_ERROR struct sonde_error *cursor_error(const char *what, uint64_t offset);

/* If the cursor has failed: "@what is cut short or damaged at offset N". */
MUST_CHECK static inline struct sonde_error *cursor_check(const struct cursor *cursor,
							  const char *what)
{
	return unlikely(cursor->failed) ? cursor_error(what, cursor_offset(cursor)) : NULL;
}
