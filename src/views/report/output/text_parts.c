#include "views/report/output/text_parts.h"

#include "format/fit.h"

void report_text_begin_style(FILE *stream, const struct report *report, const char *style)
{
	if (report->colour)
		fputs(style, stream);
}

void report_text_end_style(FILE *stream, const struct report *report)
{
	report_text_begin_style(stream, report, STYLE_PLAIN);
}

struct sonde_error *report_text_write_paragraph(FILE *stream, const struct report *report,
						const char *style, struct buffer *paragraph)
{
	size_t columns = report->columns ? MAX(report->columns, 20) - GAP_COLUMNS : SIZE_MAX;

	TRY(buffer_check(paragraph));
	report_text_begin_style(stream, report, style);
	for (const char *rest = buffer_string(paragraph); *rest;) {
		const char *start = rest;
		CLEANUP(freep) char *line = strndup(start, fit_line(&rest, columns));

		if (!line)
			return error_no_memory();
		text_write(stream, line);
		if (*rest)
			fprintf(stream, "\n%*s", GAP_COLUMNS, "");
	}
	report_text_end_style(stream, report);
	putc('\n', stream);
	buffer_clear(paragraph);
	return NULL;
}

double report_text_percent(const struct report_text *text, struct profile_weight weight)
{
	return weight_percent(weight, text->rows.total, text->rows.options.weight);
}

void report_text_write_share(const struct report_text *text, double percent, size_t width)
{
	report_text_begin_style(text->stream, text->report, style_of_percent(percent));
	fprintf(text->stream, "%*.2f%%", (int)width - 1, percent);
	report_text_end_style(text->stream, text->report);
}

void report_text_write_percent(const struct report_text *text, struct profile_weight weight,
			       size_t width)
{
	report_text_write_share(text, report_text_percent(text, weight), width);
}

size_t report_text_write_name(struct report_text *text, const char *name, bool inlined,
			      size_t columns)
{
	if (text->report->columns) {
		/* The name matters more than the mark. */
		inlined &=
			columns >= 3 * MARK_COLUMNS || text_width(name) + MARK_COLUMNS <= columns;
		name = fit_name(name, columns - inlined * MARK_COLUMNS, &text->scratch);
	}
	text_write(text->stream, name);
	if (inlined)
		fputs(INLINED_MARK, text->stream);
	return text_width(name) + inlined * MARK_COLUMNS;
}

void report_text_free(struct report_text *text)
{
	rows_free(&text->rows);
	buffer_free(&text->scratch);
}
