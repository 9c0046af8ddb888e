/* An annotated function for people: a summary, and then its source and instructions interleaved. */
#include <inttypes.h>

#include "arch/arch.h"
#include "binary/binary.h"
#include "format/amount.h"
#include "views/annotate/output/text_listing.h"

enum {
	SUMMARY_ROWS = 10,
	WIDEST_PADDING = 40,
};

struct sonde_error *annotate_write_list(FILE *stream, const struct annotate_view *view,
					const annotate_function_vec *functions)
{
	CLEANUP(annotate_page_free) struct annotate_page page = { stream, view };

	TRY(annotate_page_use_event_totals(&page));
	annotate_page_write_figure_headings(&page);
	fputs("Function\n", stream);
	vec_for_each (listed, functions) {
		const struct annotate_function *function = *listed;

		annotate_page_write_figures(&page, function->weights);
		if (function->managed) {
			buffer_append_string(&page.text, function->name);
		} else if (function->symbol) {
			symbol_demangle(function->symbol, DEMANGLE_SIGNATURE, &page.text);
			buffer_printf(&page.text, " at 0x%" PRIx64, function->symbol->start);
		} else {
			buffer_append_string(&page.text, "code with no symbol");
		}
		buffer_printf(&page.text, " in %s", function->dso);
		annotate_page_end_line(&page, "");
	}
	return buffer_check(&page.text);
}

static void write_title(struct annotate_page *page)
{
	const struct annotate_function *function = page->annotation->function;
	const struct annotate_view *view = page->view;

	symbol_demangle(function->symbol, DEMANGLE_SIGNATURE, &page->text);
	annotate_page_flush_text(page, STYLE_BOLD);
	if (function->managed)
		buffer_printf(&page->text, " in %s",
			      *function->managed->file ? function->managed->file : function->dso);
	else
		buffer_printf(&page->text, " in %s: %s, %s bytes at 0x%" PRIx64, function->dso,
			      page->annotation->arch->name,
			      amount_count(function->symbol->size_bytes).text,
			      function->symbol->start);
	annotate_page_end_line(page, "");
	vec_for_each (index, &view->events) {
		const struct profile_event *event = &view->profile->events.items[*index];

		buffer_printf(&page->text, "%s: %s samples, %.2f%% of all; shares are of the %s %s",
			      event->name, amount_count(function->weights[*index].samples).text,
			      weight_percent(function->weights[*index], event->total, view->weight),
			      view->global_shares ? "recording's" : "function's",
			      view->weight == WEIGHT_PERIOD ? "period" : "samples");
		annotate_page_end_line(page, "");
	}
	if (function->managed)
		fputs(CHILDREN_HEADING " is a line with all that it calls, as a share of all\n",
		      page->stream);
}

/* A line or a part, on its way into a summary. */
struct ranked {
	uint64_t weight;
	uint32_t index;
};

typedef VEC(struct ranked) ranked_vec;

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->index, b->index);
}

static struct sonde_error *rank(const struct annotate_page *page,
				const struct profile_weight *weights, size_t index,
				ranked_vec *ranking)
{
	const u32_vec *events = &page->view->events;

	vec_for_each (event, events)
		if (weights[*event].samples)
			return vec_push(ranking,
					(struct ranked){ weight_of(weights[events->items[0]],
								   page->view->weight),
							 index });
	return NULL;
}

/* Writes the heading, and cuts @ranking to the rows that are to follow. */
static void begin_summary(struct annotate_page *page, const char *title, ranked_vec *ranking)
{
	vec_sort(ranking, compare_ranked);
	putc('\n', page->stream);
	annotate_page_write_figure_headings(page);
	annotate_page_write_children_heading(page);
	buffer_append_string(&page->text, title);
	if (ranking->count > SUMMARY_ROWS && !page->view->full) {
		buffer_printf(&page->text, " (%d of %zu)", SUMMARY_ROWS, ranking->count);
		ranking->count = SUMMARY_ROWS;
	}
	annotate_page_end_line(page, "");
}

static struct sonde_error *write_hottest_lines(struct annotate_page *page)
{
	const struct annotation *annotation = page->annotation;
	CLEANUP(vec_free) ranked_vec ranking = { 0 };
	size_t columns = 0;

	vec_for_each (line, &annotation->lines)
		TRY(rank(page, line->children ?: line->weights, line - annotation->lines.items,
			 &ranking));
	if (!ranking.count)
		return NULL;
	begin_summary(page, "Hottest lines", &ranking);
	vec_for_each (row, &ranking) {
		const struct annotated_line *line = &annotation->lines.items[row->index];

		annotate_page_append_place(page, line->file, line->number);
		columns = MAX(columns, MIN(page->text.bytes.count, WIDEST_PADDING));
		buffer_clear(&page->text);
	}
	vec_for_each (row, &ranking) {
		const struct annotated_line *line = &annotation->lines.items[row->index];

		annotate_page_write_figures(page, line->weights);
		annotate_page_write_children(page, line);
		annotate_page_append_place(page, line->file, line->number);
		if (line->text || line->part)
			buffer_printf(&page->text, "%*s",
				      (int)(columns - MIN(columns, page->text.bytes.count)), "");
		annotate_page_append_source(page, line);
		if (line->part)
			buffer_printf(&page->text, "  (in %s)",
				      annotation->parts.items[line->part].name);
		annotate_page_end_line(page, "");
	}
	return NULL;
}

/* A report with inlining on gives these a row each. */
static struct sonde_error *write_parts(struct annotate_page *page)
{
	const struct annotation *annotation = page->annotation;
	CLEANUP(vec_free) ranked_vec ranking = { 0 };

	for (size_t i = 0; i < annotation->parts.count; i++)
		TRY(rank(page, annotation->parts.items[i].weights, i, &ranking));
	if (!ranking.count || vec_last(&ranking)->index == 0)
		return NULL;
	begin_summary(page, "Own and inlined code", &ranking);
	vec_for_each (row, &ranking) {
		const struct annotated_part *part = &annotation->parts.items[row->index];

		annotate_page_write_figures(page, part->weights);
		buffer_printf(&page->text, "%s%s", part->name, part->inlined ? " (inlined)" : "");
		annotate_page_end_line(page, "");
	}
	return NULL;
}

struct sonde_error *annotate_write_text(FILE *stream, const struct annotate_view *view,
					const struct annotation *annotation)
{
	CLEANUP(annotate_page_free)
	struct annotate_page page = { stream, view, annotation->function->weights, annotation };

	if (view->global_shares)
		TRY(annotate_page_use_event_totals(&page));
	write_title(&page);
	TRY(write_hottest_lines(&page));
	TRY(write_parts(&page));
	TRY(text_listing_write(&page));
	return buffer_check(&page.text);
}
