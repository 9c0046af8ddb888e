/*
 * Lists of symbols in text, such as kallsyms and perf maps. They are parsed in place, and are long
 * enough for strtoull() to dominate.
 */
#pragma once

#include <ctype.h>

#include "base/buffer.h"

/* Reads the rest of @fd and ends it with a terminator. More than 1 GiB is an error. */
MUST_CHECK struct sonde_error *symbol_list_read(int fd, const char *name, struct buffer *text);

/* Terminates the line at @next, less its trailing white space, and steps on. Null at @end. */
char *symbol_list_take_line(char **next, char *end);

/* Steps over blanks, an optional "0x", 1 to 16 digits and the blanks that must follow them. */
static inline bool symbol_list_take_hex(char **text, uint64_t *value)
{
	char *next = *text;

	while (*next == ' ' || *next == '\t')
		next++;
	if (next[0] == '0' && (next[1] | 0x20) == 'x')
		next += 2;

	const char *first = next;
	uint64_t number = 0;

	/* A letter's value is 9 more than its low bits. A branch here would be mispredicted. */
	for (; isxdigit((unsigned char)*next); next++)
		number = number << 4 | ((*next & 0xf) + 9 * (*next >> 6));
	if (next == first || next - first > 16 || (*next != ' ' && *next != '\t'))
		return false;
	while (*next == ' ' || *next == '\t')
		next++;
	*text = next;
	*value = number;
	return true;
}
