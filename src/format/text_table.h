/*
 * A table for people, each column as wide as its content, or left out if it has none. Cells are
 * added row by row. Running out of memory is remembered until the table is written.
 *
 * It holds every cell until then, so rows that are streamed use format/pad.h instead.
 */
#pragma once

#include "base/buffer.h"

struct text_column {
	/* Null in every column of a table that has no heading. */
	const char *heading;
	/* A second line of the heading, such as a unit. May be null. */
	const char *detail;
	/* For names. Numbers keep to the right. */
	bool keeps_left;
	size_t min_width;
};

/* Starts zeroed, but for the first two and maybe the next three. */
struct text_table {
	const struct text_column *columns;
	size_t column_count;
	int indent;
	/* No line is drawn below the heading. */
	bool has_no_rule;
	/* One space stands between columns, and not two. */
	bool is_tight;

	/* Terminated, one after another. */
	struct buffer cells;
	/* By cell, up to the last that has one. */
	string_vec styles;
	size_t cell_count;
};

void text_table_add(struct text_table *table, const char *text);
PRINTF_LIKE(2, 3) void text_table_printf(struct text_table *table, const char *format, ...);

/* Gives the cell that was added last a style of format/style.h. */
void text_table_style_last(struct text_table *table, const char *style);

/* Cells go through text_write(). Write errors stay on the stream. */
MUST_CHECK struct sonde_error *text_table_write(const struct text_table *table, FILE *stream);

void text_table_free(struct text_table *table);
