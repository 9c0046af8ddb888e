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

/* The same as characters, with @padding for the leading zeros that are not among the last @kept. */
static inline uint64_t put_spell_digits(uint32_t value, size_t kept, char padding)
{
	const uint64_t each_byte = UINT64_C(0x0101010101010101);
	uint64_t digits = put_split_digits(value);
	size_t zeros = __builtin_ctzll(digits | UINT64_C(1) << 8 * (sizeof(digits) - kept)) / 8;
	uint64_t shown = UINT64_MAX << 8 * zeros;

	return ((digits | '0' * each_byte) & shown) | ((uint8_t)padding * each_byte & ~shown);
}

/*
 * Stores the first @count of eight @characters at the right of @columns, and may spoil what
 * follows. No place depends on the number, so the CPU can work on several at once.
 */
static inline void put_store_digits(char *place, uint64_t characters, size_t count, size_t columns,
				    char padding)
{
	if (columns > count)
		memset(place, padding, PUT_SLACK_BYTES);
	characters = htole64(characters >> 8 * (count - MIN(count, columns)));
	memcpy(place + columns - MIN(count, columns), &characters, sizeof(characters));
}

static inline uint32_t put_power_of_ten(size_t exponent)
{
	static const uint32_t powers[] = { 1,      10,      100,      1000,      10000,
					   100000, 1000000, 10000000, 100000000, 1000000000 };

	return powers[exponent];
}

/* Whether @value has at most @digits, and suits put_spell_digits() and put_store_digits(). */
static inline bool put_is_short(uint64_t value, size_t digits, size_t columns)
{
	return columns && columns <= PUT_SLACK_BYTES && value < put_power_of_ten(MIN(digits, 8));
}

/* As put_decimal(), for any value and width. */
void put_wide_decimal(struct buffer *text, uint64_t value, size_t columns, char padding);

/* At the right of at least @columns, which start with @padding. */
static inline void put_decimal(struct buffer *text, uint64_t value, size_t columns, char padding)
{
	char *place = put_room(text, columns);

	if (unlikely(!place || !put_is_short(value, columns, columns))) {
		put_wide_decimal(text, value, columns, padding);
		return;
	}
	put_store_digits(place, put_spell_digits(value, 1, padding), 8, columns, padding);
	put_advance(text, place, columns);
}

/* @value / 10^@decimals, with at least @columns before the point. For one to nine decimals. */
static inline void put_fixed(struct buffer *text, uint64_t value, size_t columns, size_t decimals)
{
	char *place = put_room(text, columns + 1 + decimals);

	if (!place || decimals >= 8 || !put_is_short(value, columns + decimals, columns)) {
		put_decimal(text, value / put_power_of_ten(decimals), columns, ' ');
		put_string(text, ".");
		put_decimal(text, value % put_power_of_ten(decimals), decimals, '0');
		return;
	}

	uint64_t characters = put_spell_digits(value, decimals + 1, ' ');

	put_store_digits(place, characters, 8 - decimals, columns, ' ');
	place[columns] = '.';
	put_store_digits(place + columns + 1, characters, 8, decimals, '0');
	put_advance(text, place, columns + 1 + decimals);
}

/* As printf()'s "%*d", or "%0*d" if @padding is a zero. */
void put_signed(struct buffer *text, int32_t value, int columns, char padding);

/* As printf()'s "%*x". */
void put_hex(struct buffer *text, uint64_t value, size_t columns);
