#include "format/put.h"

#include <ctype.h>
#include <inttypes.h>

char *put_grow(struct buffer *text, size_t size_bytes)
{
	text->failed = text->failed ||
		       error_discard(vec_reserve(&text->bytes, size_bytes + PUT_SLACK_BYTES + 1));
	return text->failed ? NULL : text->bytes.items + text->bytes.count;
}

void put_name_replacing(struct buffer *text, const char *name, text_replacement *replace)
{
	const char *unwritten = name;

	while (*name) {
		const char *replacement = replace && isascii(*name) ? replace(*name) : NULL;
		size_t length = *name >= ' ' && *name <= '~' ? 1 : text_printable_length(name);

		if (length && !replacement) {
			name += length;
			continue;
		}
		put_bytes(text, unwritten, name - unwritten);
		if (replacement)
			put_string(text, replacement);
		else
			buffer_printf(text, "%sx%02x", (replace ? replace('\\') : NULL) ?: "\\",
				      (unsigned char)*name);
		unwritten = ++name;
	}
	put_bytes(text, unwritten, name - unwritten);
}

static inline void put_in_base(struct buffer *text, uint64_t value, unsigned int base,
			       size_t columns, char padding)
{
	char digits[sizeof("18446744073709551615")], *end = digits + sizeof(digits), *first = end;

	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);

	size_t length = end - first;

	put_repeated(text, padding, columns - MIN(length, columns));
	put_bytes(text, first, length);
}

void put_wide_decimal(struct buffer *text, uint64_t value, size_t columns, char padding)
{
	put_in_base(text, value, 10, columns, padding);
}

void put_signed(struct buffer *text, int32_t value, int columns, char padding)
{
	if (likely(value >= 0))
		put_decimal(text, value, columns, padding);
	else
		buffer_printf(text, padding == '0' ? "%0*" PRId32 : "%*" PRId32, columns, value);
}

void put_hex(struct buffer *text, uint64_t value, size_t columns)
{
	put_in_base(text, value, 16, columns, ' ');
}
