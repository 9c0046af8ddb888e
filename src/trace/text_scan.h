/* Words and numbers in a line that has no terminator, taken at the rate of millions of lines. */
#pragma once

#include <endian.h>

#include "base/intern.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* What is left of the line. @next is never at a blank. */
struct text_scan {
	const char *next, *end;
};

static inline bool is_blank(char character)
{
	return (unsigned char)character <= ' ';
}

static inline bool is_digit(char character)
{
	return character >= '0' && character <= '9';
}

/* Lines are mostly padding and long words, so they are searched eight bytes at a time. */
static inline const char *find_edge(const char *next, const char *end, bool wants_blank)
{
	for (uint64_t bytes; end - next >= (ptrdiff_t)sizeof(bytes); next += sizeof(bytes)) {
		memcpy(&bytes, next, sizeof(bytes));
		bytes = le64toh(bytes);

		/* The top bit of each byte that is above ' '. */
		uint64_t marks = ((bytes & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f - ' ')) | bytes;
		marks = (wants_blank ? ~marks : marks) & EACH_BYTE(0x80);
		if (marks)
			return next + __builtin_ctzll(marks) / 8;
	}
	while (next < end && is_blank(*next) != wants_blank)
		next++;
	return next;
}

static inline void move_to(struct text_scan *scan, const char *next)
{
	scan->next = find_edge(next, scan->end, false);
}

/* Empty at the end of the line. */
static inline struct slice take_word(struct text_scan *scan)
{
	struct slice word = { scan->next, find_edge(scan->next, scan->end, true) - scan->next };

	move_to(scan, word.bytes + word.length);
	return word;
}

static inline bool is_word(struct slice word, const char *expected)
{
	return equal_slice(word, slice_of(expected));
}

static inline bool take_if(struct text_scan *scan, const char *expected)
{
	size_t length = strlen(expected), left = scan->end - scan->next;

	if (left < length || memcmp(scan->next, expected, length) != 0 ||
	    (left > length && !is_blank(scan->next[length])))
		return false;
	move_to(scan, scan->next + length);
	return true;
}

static inline bool starts_with(struct slice word, const char *prefix)
{
	return word.length >= strlen(prefix) && memcmp(word.bytes, prefix, strlen(prefix)) == 0;
}

static inline bool ends_in(struct slice word, char last)
{
	return word.length && word.bytes[word.length - 1] == last;
}

/* One more than each digit's value. */
static const uint8_t hex_digits[256] = {
	['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* to '9' */
	['A'] = 11, 12, 13, 14, 15, 16,              /* to 'F' */
	['a'] = 11, 12, 13, 14, 15, 16,              /* to 'f' */
};

static inline bool parse_hex(struct slice word, uint64_t *value)
{
	unsigned int all_digits = 0;
	uint64_t sum = 0;

	for (size_t i = 0; i < word.length; i++) {
		unsigned int digit = hex_digits[(unsigned char)word.bytes[i]];

		all_digits |= digit - 1;
		sum = sum << 4 | (digit - 1);
	}
	*value = sum;
	return all_digits <= 0xf && word.length && word.length <= 2 * sizeof(sum);
}

/* Takes the digits at the start of @word, and says how many there were; 0 if too many. */
static inline size_t take_digits(struct slice *word, uint64_t *value)
{
	enum {
		MOST_DIGITS = 19
	};
	uint64_t sum = 0;
	size_t count = 0;

	for (; count < word->length && is_digit(word->bytes[count]); count++)
		sum = sum * 10 + (word->bytes[count] - '0');
	*word = (struct slice){ word->bytes + count, word->length - count };
	*value = sum;
	return count <= MOST_DIGITS ? count : 0;
}

static inline bool take_character(struct slice *word, char expected)
{
	if (!word->length || *word->bytes != expected)
		return false;
	*word = (struct slice){ word->bytes + 1, word->length - 1 };
	return true;
}

static inline bool parse_decimal(struct slice word, uint64_t *value)
{
	return take_digits(&word, value) && !word.length;
}
