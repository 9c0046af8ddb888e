#include "base/cursor.h"

#include <inttypes.h>

static uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned int shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		/* Assemblers may pad a number with redundant bytes, so length alone is no fault. */
		if (shift < 64) {
			value |= (uint64_t)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);

	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return cursor->failed ? 0 : value;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
	return read_leb128(cursor, false);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)read_leb128(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
	const char *string = (const char *)cursor->next;
	const uint8_t *terminator = string ? memchr(string, '\0', cursor_left(cursor)) : NULL;

	if (!terminator) {
		cursor_fail(cursor);
		return "";
	}
	cursor->next = terminator + 1;
	return string;
}

struct cursor cursor_at(const struct cursor *whole, uint64_t offset)
{
	struct cursor rest = *whole;

	rest.next = rest.start;
	cursor_bytes(&rest, offset);
	return rest;
}

struct sonde_error *cursor_error(const char *what, uint64_t offset)
{
	return error_new(SONDE_ERROR_FORMAT, "%s is cut short or damaged at offset %" PRIu64, what,
			 offset);
}
