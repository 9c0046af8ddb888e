/*
 * The self-contained page. Its script and styles come from web/; a writer adds JSON documents and
 * columns of integers. Both are compressed and in base64, so no name can be markup.
 * web/base/payload.js reads them. Write errors stay on the stream.
 */
#pragma once

#include "base/buffer.h"
#include "format/json.h"
#include "perfdata/meta.h"

/* JSON that waits in memory to be compressed. It starts zeroed, and must not move. */
struct html_document {
	/* Inside the top object. */
	struct json json;

	char *text;
	size_t size_bytes;
};

MUST_CHECK struct sonde_error *html_document_begin(struct html_document *document);
/* Fails once it is more than a page can hold. */
MUST_CHECK struct sonde_error *html_document_check(const struct html_document *document);
void html_document_free(struct html_document *document);

struct html_page {
	/* The one that is read first. */
	struct html_document document;

	FILE *stream;
};

/* @kind chooses the views, as in web/main.js. @page starts zeroed. */
MUST_CHECK struct sonde_error *html_page_begin(struct html_page *page, FILE *stream,
					       const char *kind, const char *title);
/* Says where the recording was made, and the time of day at @start_ns on its clock. */
void html_page_describe(struct html_page *page, const struct meta *meta, const char *command,
			uint64_t start_ns);
/* Ends @document. */
MUST_CHECK struct sonde_error *html_page_add_document(struct html_page *page, const char *name,
						      struct html_document *document);
MUST_CHECK struct sonde_error *html_page_end(struct html_page *page);
void html_page_free(struct html_page *page);

/* The reader holds each value in a double, so it is exact up to 2^53. */
struct html_column {
	const char *name;
	/* Store each value's difference from the last, which suits those that change little. */
	bool as_differences;

	struct buffer encoded;
	size_t count;
	uint64_t last;
};

void html_column_add(struct html_column *column, uint64_t value);
void html_column_free(struct html_column *column);

/* Takes the values of @column. */
MUST_CHECK struct sonde_error *html_page_add_column(struct html_page *page,
						    struct html_column *column);
/* The same for several, which are compressed on up to @jobs threads. */
MUST_CHECK struct sonde_error *html_page_add_columns(struct html_page *page,
						     struct html_column **columns, size_t count,
						     unsigned int jobs);

/* Declares a column that lasts to the end of the block. */
#define HTML_COLUMN(variable, ...) \
	CLEANUP(html_column_free) struct html_column variable = { __VA_ARGS__ }
