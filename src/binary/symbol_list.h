/*
 * Lists of symbols in text, such as kallsyms and perf maps. They are parsed in place, and are long
 * enough for strtoull() to dominate.
 */
#pragma once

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

	for (;; next++) {
		unsigned int digit = *next - '0', letter = (*next | 0x20) - 'a';

		if (digit > 9 && letter > 5)
			break;
		number = number << 4 | (digit <= 9 ? digit : letter + 10);
	}
	if (next == first || next - first > 16 || (*next != ' ' && *next != '\t'))
		return false;
	while (*next == ' ' || *next == '\t')
		next++;
	*text = next;
	*value = number;
	return true;
}
