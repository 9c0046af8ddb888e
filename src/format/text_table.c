#include "format/text_table.h"

#include <stdarg.h>

#include "base/text.h"
#include "format/style.h"

static int gap_columns(const struct text_table *table)
{
	return table->is_tight ? 1 : 2;
}

void text_table_add(struct text_table *table, const char *text)
{
	buffer_append(&table->cells, text, strlen(text) + 1);
	table->cell_count++;
}

void text_table_style_last(struct text_table *table, const char *style)
{
	if (error_discard(vec_resize(&table->styles, table->cell_count)))
		table->cells.failed = true;
	else
		*vec_last(&table->styles) = style;
}

void text_table_printf(struct text_table *table, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		table->cells.failed = true;
		return;
	}
	text_table_add(table, text);
	free(text);
}

/* @index counts from the first cell that was added, so it wraps around for a heading. */
static void write_cell(const struct text_table *table, size_t index, const char *text, FILE *stream)
{
	const char *style = index < table->styles.count ? table->styles.items[index] : NULL;

	fputs(style ?: "", stream);
	text_write(stream, text);
	fputs(style ? STYLE_PLAIN : "", stream);
}

/* Spaces are held back until text follows, so that no line ends in any. */
static void write_row(const struct text_table *table, const size_t *widths,
		      const char *const *cells, size_t first_index, FILE *stream)
{
	size_t spaces = table->indent;

	for (size_t i = 0; i < table->column_count; i++) {
		size_t room = widths[i] - text_width(cells[i]);
		size_t before = table->columns[i].keeps_left ? 0 : room;

		spaces += before;
		if (*cells[i]) {
			fprintf(stream, "%*s", (int)TAKE(spaces), "");
			write_cell(table, first_index + i, cells[i], stream);
		}
		spaces += room - before + (widths[i] ? gap_columns(table) : 0);
	}
	putc('\n', stream);
}

static void write_rule(const struct text_table *table, const size_t *widths, FILE *stream)
{
	for (size_t i = 0; i < table->column_count; i++) {
		if (!i || widths[i - 1])
			fprintf(stream, "%*s", i ? gap_columns(table) : table->indent, "");
		for (size_t dash = 0; dash < widths[i]; dash++)
			putc('-', stream);
	}
	putc('\n', stream);
}

/* Yields the cells of the heading's lines, and then the others. */
static struct sonde_error *list_cells(const struct text_table *table, string_vec *cells,
				      size_t *heading_cells)
{
	bool has_details = false;

	for (size_t i = 0; i < table->column_count && table->columns[i].heading; i++) {
		TRY(vec_push(cells, table->columns[i].heading));
		has_details |= table->columns[i].detail != NULL;
	}
	for (size_t i = 0; has_details && i < table->column_count; i++)
		TRY(vec_push(cells, table->columns[i].detail ?: ""));
	*heading_cells = cells->count;
	for (size_t at = 0; at < table->cells.bytes.count; at += strlen(*vec_last(cells)) + 1)
		TRY(vec_push(cells, table->cells.bytes.items + at));
	return buffer_check(&table->cells);
}

struct sonde_error *text_table_write(const struct text_table *table, FILE *stream)
{
	CLEANUP(vec_free) VEC(size_t) widths = { 0 };
	CLEANUP(vec_free) string_vec cells = { 0 };
	size_t count = table->column_count, heading_cells;

	TRY(list_cells(table, &cells, &heading_cells));
	TRY(vec_resize(&widths, count));
	for (size_t i = 0; i < cells.count; i++) {
		size_t width = MAX(text_width(cells.items[i]), table->columns[i % count].min_width);

		widths.items[i % count] = MAX(widths.items[i % count], width);
	}
	for (size_t i = 0; i + count <= cells.count; i += count) {
		write_row(table, widths.items, cells.items + i, i - heading_cells, stream);
		if (i + count == heading_cells && !table->has_no_rule)
			write_rule(table, widths.items, stream);
	}
	return NULL;
}

void text_table_free(struct text_table *table)
{
	buffer_free(&table->cells);
	vec_free(&table->styles);
}
