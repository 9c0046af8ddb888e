#include "format/csv.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static const char *separator_of(const struct csv *csv)
{
	return csv->separator ? csv->separator : ",";
}

static void begin_field(struct csv *csv)
{
	if (csv->in_row)
		fputs(separator_of(csv), csv->stream);
	csv->in_row = true;
}

static const char *double_quote(char character)
{
	return character == '"' ? "\"\"" : NULL;
}

void csv_text(struct csv *csv, const char *text)
{
	/* Spreadsheets in many locales split at semicolons, whatever the file uses. */
	bool quoted = strpbrk(text, "\";") || strstr(text, separator_of(csv));
	char first = text[strspn(text, " ")];

	begin_field(csv);
	if (quoted)
		putc('"', csv->stream);
	if (first && strchr("=+-@", first))
		putc('\'', csv->stream);
	text_write_replacing(csv->stream, text, double_quote);
	if (quoted)
		putc('"', csv->stream);
}

void csv_printf(struct csv *csv, const char *format, ...)
{
	va_list arguments;

	begin_field(csv);
	va_start(arguments, format);
	vfprintf(csv->stream, format, arguments);
	va_end(arguments);
}

void csv_end_row(struct csv *csv)
{
	putc('\n', csv->stream);
	csv->in_row = false;
}
