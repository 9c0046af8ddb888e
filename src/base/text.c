#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

enum {
	ESCAPE_COLUMNS = sizeof("\\xNN") - 1,
	LONGEST_WORD = 255
};

/* Decodes one well-formed character of two bytes or more and returns its length, or 0. */
static size_t decode_multibyte(const unsigned char *bytes, uint32_t *code)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	*code = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}

	bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
	return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static size_t decode_printable(const char *text, uint32_t *code)
{
	*code = (unsigned char)*text;
	if (*code < 0x80)
		return *code >= ' ' && *code != 0x7f;

	size_t length = decode_multibyte((const unsigned char *)text, code);
	/* Terminals obey the C1 controls; the others break or reorder a line, or are not XML. */
	bool unsafe = *code < 0xa0 || (*code >= 0x2028 && *code <= 0x202e) ||
		      (*code >= 0x2066 && *code <= 0x2069) || *code == 0xfffe || *code == 0xffff;
	return unsafe ? 0 : length;
}

size_t text_printable_length(const char *text)
{
	uint32_t code;

	return decode_printable(text, &code);
}

static void write_escape(FILE *stream, unsigned char byte, text_replacement *replace)
{
	const char *backslash = replace ? replace('\\') : NULL;

	fprintf(stream, "%sx%02x", backslash ? backslash : "\\", byte);
}

void text_write_replacing(FILE *stream, const char *text, text_replacement *replace)
{
	const char *unwritten = text;

	while (*text) {
		const char *replacement = replace && isascii(*text) ? replace(*text) : NULL;
		size_t length = text_printable_length(text);

		if (length && !replacement) {
			text += length;
			continue;
		}
		fwrite(unwritten, 1, text - unwritten, stream);
		if (replacement)
			fputs(replacement, stream);
		else
			write_escape(stream, *text, replace);
		unwritten = ++text;
	}
	fwrite(unwritten, 1, text - unwritten, stream);
}

void text_write(FILE *stream, const char *text)
{
	text_write_replacing(stream, text, NULL);
}

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The process stays in the C locale, where wcwidth() knows only ASCII. */
static size_t character_columns(uint32_t code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (code < 0x80)
		return 1;
	pthread_once(&once, load_utf8_locale);

	locale_t previous = uselocale(utf8_locale);
	int columns = wcwidth((wchar_t)code);
	uselocale(previous);
	return columns < 0 ? 1 : columns;
}

/* Walks as much of @text as fits in @limit columns. Returns the bytes, and yields the columns. */
static size_t measure(const char *text, size_t limit, size_t *columns)
{
	const char *next = text;

	for (*columns = 0; *next;) {
		uint32_t code;
		size_t length = decode_printable(next, &code);
		size_t width = length ? character_columns(code) : ESCAPE_COLUMNS;

		if (width > limit - *columns)
			break;
		*columns += width;
		next += length ? length : 1;
	}
	return next - text;
}

size_t text_width(const char *text)
{
	size_t columns;

	measure(text, SIZE_MAX, &columns);
	return columns;
}

size_t text_prefix_fitting(const char *text, size_t columns)
{
	return measure(text, columns, &columns);
}

size_t text_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, LONGEST_WORD), b_length = strnlen(b, LONGEST_WORD);
	size_t row[LONGEST_WORD + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			bool differs = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
			size_t by_gap = MIN(row[j], row[j + 1]) + 1;
			size_t by_change = diagonal + differs;

			diagonal = row[j + 1];
			row[j + 1] = MIN(by_gap, by_change);
		}
	}
	return row[b_length];
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
