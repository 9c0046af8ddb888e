/*
 * Text for outputs of millions of lines, where printf() and a call to the stream for each piece
 * would cost more than all else. As with any buffer, one buffer_check() at the end is enough.
 */
#pragma once

#include <endian.h>

#include "base/buffer.h"
#include "base/text.h"

/* Stores of a fixed size need no call. They may run this far past the text. */
enum {
	PUT_SLACK_BYTES = 32
};

/* Grows @text for put_room(). */
char *put_grow(struct buffer *text, size_t size_bytes);

/* The place for @size_bytes and the slack, or null. put_advance() counts in what was written. */
static inline char *put_room(struct buffer *text, size_t size_bytes)
{
	if (unlikely(text->bytes.capacity - text->bytes.count <= size_bytes + PUT_SLACK_BYTES))
		return put_grow(text, size_bytes);
	return text->bytes.items + text->bytes.count;
}

static inline void put_advance(struct buffer *text, char *place, size_t size_bytes)
{
	text->bytes.count = place + size_bytes - text->bytes.items;
	place[size_bytes] = '\0';
}

static inline void put_bytes(struct buffer *text, const char *bytes, size_t size_bytes)
{
	char *place = put_room(text, size_bytes);

	if (likely(place))
		put_advance(text, memcpy(place, bytes, size_bytes), size_bytes);
}

/* For sonde's own words. Names go through put_name(). */
static inline void put_string(struct buffer *text, const char *string)
{
	put_bytes(text, string, strlen(string));
}

static inline void put_repeated(struct buffer *text, char character, size_t count)
{
	char *place = put_room(text, count);

	if (unlikely(!place))
		return;
	if (likely(count <= PUT_SLACK_BYTES))
		memset(place, character, PUT_SLACK_BYTES);
	else
		memset(place, character, count);
	put_advance(text, place, count);
}

/* As text_write_replacing(). */
void put_name_replacing(struct buffer *text, const char *name, text_replacement *replace);

static inline void put_name(struct buffer *text, const char *name)
{
	put_name_replacing(text, name, NULL);
}

/* The eight digits of @value, one in each byte, with the most significant in the lowest. */
static inline uint64_t put_split_digits(uint32_t value)
{
	/* Each step halves all groups at once. The multiplications divide by 100 and by 10. */
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
	uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);

	return tens | (pairs - 10 * tens) << 8;
}

/* As put_decimal(), for any value and width. */
void put_wide_decimal(struct buffer *text, uint64_t value, size_t columns, char padding);

/* At the right of at least @columns, which start with @padding. */
static inline void put_decimal(struct buffer *text, uint64_t value, size_t columns, char padding)
{
	char *place = put_room(text, columns);
	uint64_t digits = put_split_digits(value);
	size_t zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
	size_t length = sizeof(digits) - zeros;

	/* With the width known beforehand, the CPU can work on several numbers at once. */
	if (unlikely(!place || value >= 100000000 || length > columns ||
		     columns > PUT_SLACK_BYTES)) {
		put_wide_decimal(text, value, columns, padding);
		return;
	}
	digits = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * zeros);
	memset(place, padding, PUT_SLACK_BYTES);
	memcpy(place + columns - length, &digits, sizeof(digits));
	put_advance(text, place, columns);
}

/* @value / 10^@decimals, with at least @columns before the point. For up to nine decimals. */
static inline void put_fixed(struct buffer *text, uint64_t value, size_t columns, size_t decimals)
{
	static const uint32_t units[] = { 1,      10,      100,      1000,      10000,
					  100000, 1000000, 10000000, 100000000, 1000000000 };

	put_decimal(text, value / units[decimals], columns, ' ');
	put_string(text, ".");
	put_decimal(text, value % units[decimals], decimals, '0');
}

/* As printf()'s "%*d", or "%0*d" if @padding is a zero. */
void put_signed(struct buffer *text, int32_t value, int columns, char padding);

/* As printf()'s "%*x". */
void put_hex(struct buffer *text, uint64_t value, size_t columns);
