/*
 * What the parts of the report for people share. Its tables are no text_table: they shorten names
 * to fit a terminal, and have call graphs between their rows.
 */
#pragma once

#include "format/style.h"
#include "views/report/output/writers.h"

#define INLINED_MARK " (inlined)"

enum {
	GAP_COLUMNS = 2,
	PERCENT_COLUMNS = sizeof("100.00%") - 1,
	MARK_COLUMNS = sizeof(INLINED_MARK) - 1,
};

/* The text for one event. */
struct report_text {
	FILE *stream;
	const struct report *report;
	struct rows rows;
	struct buffer scratch;
};

void report_text_free(struct report_text *text);

/* These do nothing unless the report is in colour. */
void report_text_begin_style(FILE *stream, const struct report *report, const char *style);
void report_text_end_style(FILE *stream, const struct report *report);

/* Writes and empties @paragraph. Lines after the first are indented. */
MUST_CHECK struct sonde_error *report_text_write_paragraph(FILE *stream,
							   const struct report *report,
							   const char *style,
							   struct buffer *paragraph);

/* @weight as a share of the rows' total. */
double report_text_percent(const struct report_text *text, struct profile_weight weight);
void report_text_write_percent(const struct report_text *text, struct profile_weight weight,
			       size_t width);
void report_text_write_share(const struct report_text *text, double percent, size_t width);

/* Shortens @name to @columns if the report has a width. Returns the columns that it filled. */
size_t report_text_write_name(struct report_text *text, const char *name, bool inlined,
			      size_t columns);
