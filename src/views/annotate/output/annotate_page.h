/*
 * What the summaries and the listing of an annotated function share, as text. Their lines start
 * with the same columns of figures, and run on in free form, so they are no text_table.
 */
#pragma once

#include "format/style.h"
#include "views/annotate/output/listing.h"

#define CHILDREN_HEADING "Children"

struct annotate_page {
	FILE *stream;
	const struct annotate_view *view;
	/* What the percentages are of. */
	const struct profile_weight *totals;
	const struct annotation *annotation;
	struct listing listing;
	int address_columns;
	int encoding_columns;
	int label_columns;
	VEC(struct profile_weight) event_totals;
	/* The rest of the current line. */
	struct buffer text;
};

void annotate_page_free(struct annotate_page *page);

/* Makes percentages shares of the whole recording. */
MUST_CHECK struct sonde_error *annotate_page_use_event_totals(struct annotate_page *page);

/* Writes and empties page->text. */
void annotate_page_flush_text(struct annotate_page *page, const char *style);
void annotate_page_end_line(struct annotate_page *page, const char *style);

/* The line stays open for the headings of other columns. */
void annotate_page_write_figure_headings(const struct annotate_page *page);

/* Null @weights leave the columns empty. */
void annotate_page_write_figures(const struct annotate_page *page,
				 const struct profile_weight *weights);

/* Of the first event. Only the lines of managed functions have this column. */
void annotate_page_write_children_heading(const struct annotate_page *page);
void annotate_page_write_children(const struct annotate_page *page,
				  const struct annotated_line *line);

/* These append to page->text. */
void annotate_page_append_place(struct annotate_page *page, const char *file, uint32_t number);
void annotate_page_append_source(struct annotate_page *page, const struct annotated_line *line);
