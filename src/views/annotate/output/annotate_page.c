#include "views/annotate/output/annotate_page.h"

#include <inttypes.h>

#include "base/file.h"
#include "format/pad.h"

enum {
	PERCENT_COLUMNS = sizeof("100.00%") - 1
};

void annotate_page_free(struct annotate_page *page)
{
	listing_free(&page->listing);
	vec_free(&page->event_totals);
	buffer_free(&page->text);
}

struct sonde_error *annotate_page_use_event_totals(struct annotate_page *page)
{
	vec_for_each (event, &page->view->profile->events)
		TRY(vec_push(&page->event_totals, event->total));
	page->totals = page->event_totals.items;
	return NULL;
}

static void set_style(const struct annotate_page *page, const char *style)
{
	if (page->view->colour)
		fputs(style, page->stream);
}

static const char *space_for_tab(char character)
{
	return character == '\t' ? " " : NULL;
}

void annotate_page_flush_text(struct annotate_page *page, const char *style)
{
	set_style(page, style);
	text_write_replacing(page->stream, buffer_string(&page->text), space_for_tab);
	set_style(page, STYLE_PLAIN);
	buffer_clear(&page->text);
}

void annotate_page_end_line(struct annotate_page *page, const char *style)
{
	annotate_page_flush_text(page, style);
	putc('\n', page->stream);
}

static int count_columns(const struct annotate_page *page, uint32_t event)
{
	const struct profile_event *described = &page->view->profile->events.items[event];
	int digits = snprintf(NULL, 0, "%" PRIu64, page->totals[event].samples);
	int for_name = page->view->events.count > 1
			       ? (int)text_width(described->name) - PERCENT_COLUMNS - 1
			       : 0;

	return MAX(MAX(digits, for_name), (int)strlen("Samples"));
}

void annotate_page_write_figure_headings(const struct annotate_page *page)
{
	if (page->view->events.count > 1) {
		vec_for_each (event, &page->view->events) {
			const char *name = page->view->profile->events.items[*event].name;
			int columns = PERCENT_COLUMNS + 1 + count_columns(page, *event);

			pad_write_right(page->stream, name, columns);
			fputs(event == vec_last(&page->view->events) ? "\n" : "  ", page->stream);
		}
	}
	vec_for_each (event, &page->view->events)
		fprintf(page->stream, "Percent %*s  ", count_columns(page, *event), "Samples");
}

void annotate_page_write_figures(const struct annotate_page *page,
				 const struct profile_weight *weights)
{
	vec_for_each (event, &page->view->events) {
		int columns = count_columns(page, *event);

		if (!weights || !weights[*event].samples) {
			fprintf(page->stream, "%*s", PERCENT_COLUMNS + 1 + columns + 2, "");
			continue;
		}

		double percent =
			weight_percent(weights[*event], page->totals[*event], page->view->weight);
		set_style(page, style_of_percent(percent));
		fprintf(page->stream, "%*.2f%% %*" PRIu64 "  ", PERCENT_COLUMNS - 1, percent,
			columns, weights[*event].samples);
		set_style(page, STYLE_PLAIN);
	}
}

void annotate_page_write_children_heading(const struct annotate_page *page)
{
	if (page->annotation->function->managed)
		fputs(CHILDREN_HEADING "  ", page->stream);
}

void annotate_page_write_children(const struct annotate_page *page,
				  const struct annotated_line *line)
{
	const struct annotate_view *view = page->view;
	int columns = strlen(CHILDREN_HEADING);

	if (!page->annotation->function->managed)
		return;
	if (!line->children || !view->events.count ||
	    !line->children[view->events.items[0]].samples) {
		fprintf(page->stream, "%*s  ", columns, "");
		return;
	}

	uint32_t event = view->events.items[0];
	double percent = weight_percent(line->children[event],
					view->profile->events.items[event].total, view->weight);

	set_style(page, style_of_percent(percent));
	fprintf(page->stream, "%*.2f%%  ", columns - 1, percent);
	set_style(page, STYLE_PLAIN);
}

void annotate_page_append_place(struct annotate_page *page, const char *file, uint32_t number)
{
	buffer_printf(&page->text, "%s:%" PRIu32, path_last_part(file), number);
}

void annotate_page_append_source(struct annotate_page *page, const struct annotated_line *line)
{
	const char *text = line->text ? line->text + strspn(line->text, " \t") : "";

	if (*text)
		buffer_printf(&page->text, "  %s", text);
}
