/* The first page: a report's rows, which open into trees of callers or callees. */
#include "format/amount.h"
#include "tui/outline.h"
#include "tui/page.h"

#define INLINED_MARK " (inlined)"

enum {
	FIGURE_COLUMNS = sizeof("Children    Self   Samples   ") - 1,
	/* The keys before the last share at most this part of what the figures leave. */
	NARROW_KEYS_PERCENT = 45,
	GAP_COLUMNS = 2,
	/* Deeper lines give their depth as a number, so that their names stay in view. */
	MOST_INDENTS = 16,
};

struct table_page {
	struct tui_page page;
	struct outline outline;
	size_t widths[MAX_SORT_KEYS];
};

static struct table_page *table_of(struct tui_page *page)
{
	return container_of(page, struct table_page, page);
}

static const struct outline_line *current_line(const struct table_page *table)
{
	const struct outline *outline = &table->outline;

	return table->page.cursor < outline->lines.count ? &outline->lines.items[table->page.cursor]
							 : NULL;
}

static const struct profile_function *function_of(const struct table_page *table,
						  const struct outline_line *line)
{
	return &table->outline.rows.profile->functions.items[line->function];
}

/* The last key takes what is left. */
static void choose_widths(struct table_page *table)
{
	const struct outline *outline = &table->outline;
	const struct sort_keys *keys = &outline->rows.options.keys;
	size_t columns = MAX(screen_columns(table->page.tui->screen), FIGURE_COLUMNS);
	size_t room = (columns - FIGURE_COLUMNS) * NARROW_KEYS_PERCENT / 100;

	for (size_t i = 0; i + 1 < keys->count; i++) {
		size_t least = strlen(keys->items[i].heading), width = least;
		char number[24];

		vec_for_each (row, &outline->rows.list)
			width = MAX(width, text_width(outline_cell(outline, row, &keys->items[i],
								   number)));
		table->widths[i] = MIN(width, MAX(least, room / (keys->count - 1 - i)));
		room -= MIN(room, table->widths[i]);
	}
}

static void draw_last_name(struct screen *screen, const char *name, bool inlined)
{
	size_t left = screen_columns_left(screen), mark = inlined ? strlen(INLINED_MARK) : 0;

	screen_name(screen, LOOK_PLAIN, name, MIN(text_width(name), left - MIN(left / 2, mark)));
	screen_text(screen, LOOK_FAINT, inlined ? INLINED_MARK : "");
}

/* The function that it is in gets up to half of the room. */
static void draw_inlined_row(struct screen *screen, const char *name, const struct rows *rows,
			     const struct report_row *row)
{
	const char *host = rows->profile->functions.items[row->host].name;
	size_t left = screen_columns_left(screen);
	size_t rest = strlen(INLINED_MARK " in ") + text_width(host);

	screen_name(screen, LOOK_PLAIN, name, MIN(text_width(name), left - MIN(left / 2, rest)));
	screen_text(screen, LOOK_FAINT,
		    text_width(name) + rest <= left ? INLINED_MARK " in " : " in ");
	screen_name(screen, LOOK_FAINT, host, MIN(text_width(host), screen_columns_left(screen)));
	screen_text(screen, LOOK_FAINT, row->host_count > 1 ? " etc." : "");
}

static void draw_heading(struct tui_page *page, struct screen *screen)
{
	const struct table_page *table = table_of(page);
	const struct sort_keys *keys = &table->outline.rows.options.keys;

	screen_text(screen, LOOK_BOLD,
		    table->outline.sorts_by_self ? "Children   *Self   Samples   "
						 : "*Children   Self   Samples   ");
	for (size_t i = 0; i < keys->count; i++)
		screen_printf(screen, LOOK_BOLD, "%-*s  ", (int)table->widths[i],
			      keys->items[i].heading);
}

static void draw_row(const struct table_page *table, struct screen *screen,
		     const struct outline_line *line)
{
	const struct sort_keys *keys = &table->outline.rows.options.keys;

	for (size_t i = 0; i < keys->count; i++) {
		char number[24];
		const char *cell =
			outline_cell(&table->outline, line->row, &keys->items[i], number);

		if (i + 1 == keys->count && line->inlined && keys->items[i].field == FIELD_SYM) {
			draw_inlined_row(screen, cell, &table->outline.rows, line->row);
		} else if (i + 1 == keys->count) {
			draw_last_name(screen, cell, line->inlined);
		} else {
			screen_name(screen, LOOK_PLAIN, cell, table->widths[i]);
			screen_printf(screen, LOOK_PLAIN, "%*s", GAP_COLUMNS, "");
		}
	}
}

static void draw_line(struct tui_page *page, struct screen *screen, size_t index)
{
	const struct table_page *table = table_of(page);
	const struct outline *outline = &table->outline;
	const struct outline_line *line = &outline->lines.items[index];
	const struct rows *rows = &outline->rows;
	const char *handle = !line->can_open ? " " : line->is_open ? "-" : "+";

	screen_text(screen, LOOK_PLAIN, " ");
	screen_percent(screen, weight_percent(line->weight, rows->total, rows->options.weight));
	if (!line->depth) {
		screen_percent(screen,
			       weight_percent(line->row->self, rows->total, rows->options.weight));
		screen_printf(screen, LOOK_PLAIN, "%9s %s ",
			      amount_count(line->row->self.samples).text, handle);
		draw_row(table, screen, line);
		return;
	}
	screen_printf(screen, LOOK_PLAIN, "%*s%s ",
		      (int)(strlen("   Self   Samples   ") + MIN(line->depth - 1, MOST_INDENTS)),
		      "", handle);
	screen_text(screen, LOOK_FAINT, outline->order == GRAPH_CALLEE ? "<- " : "-> ");
	if (line->depth - 1 > MOST_INDENTS)
		screen_printf(screen, LOOK_FAINT, "(%u) ", line->depth);
	draw_last_name(screen, function_of(table, line)->name, line->inlined);
}

static void draw_detail(struct tui_page *page, struct screen *screen)
{
	const struct table_page *table = table_of(page);
	const struct outline_line *line = current_line(table);
	const char *filter = buffer_string(&table->outline.filter);

	screen_text(screen, LOOK_FAINT,
		    table->outline.order == GRAPH_CALLEE ? "[callers] " : "[callees] ");
	if (page->takes_text || *filter)
		screen_printf(screen, LOOK_WARNING, "/%s%s ", filter, page->takes_text ? "_" : "");
	if (!line)
		screen_text(screen, LOOK_PLAIN, *filter ? "no row has this text" : "no samples");
	else if (line->function != NO_FUNCTION)
		screen_printf(screen, LOOK_PLAIN, "%s in %s", function_of(table, line)->name,
			      function_of(table, line)->dso);
}

/* After the lines have changed: keeps the cursor on the line that had @identity, if it is there. */
static void find_again(struct table_page *table, uint64_t identity)
{
	vec_for_each (line, &table->outline.lines)
		if (line->identity == identity)
			table->page.cursor = line - table->outline.lines.items;
	table->page.line_count = table->outline.lines.count;
}

static struct sonde_error *update(struct tui_page *page)
{
	struct table_page *table = table_of(page);
	const struct outline_line *line = current_line(table);
	/* A cursor that rests at the top stays there, and so does the view. */
	uint64_t identity = line && (page->cursor || line->is_open) ? line->identity : 0;
	const struct tui *tui = page->tui;

	TRY(outline_set_profile(&table->outline, tui->profile, tui->event, &tui->report->rows));
	TRY(outline_list(&table->outline));
	choose_widths(table);
	find_again(table, identity);
	return NULL;
}

static struct sonde_error *edit_filter(struct table_page *table, int key)
{
	struct buffer *filter = &table->outline.filter;

	table->page.takes_text = key != PRESS_ESCAPE && key != PRESS_ENTER && key != PRESS_DOWN;
	if (key == PRESS_ESCAPE) {
		buffer_clear(filter);
	} else if (key == PRESS_BACKSPACE) {
		/* A character of UTF-8 has one byte that does not start with the bits 10. */
		while (filter->bytes.count &&
		       (filter->bytes.items[--filter->bytes.count] & 0xc0) == 0x80)
			continue;
		buffer_append_string(filter, "");
	} else if (key >= ' ' && key < PRESS_UP) {
		buffer_append(filter, &(char){ key }, 1);
	}
	table->page.cursor = 0;
	return outline_list(&table->outline);
}

static size_t parent_line(const struct outline *outline, size_t line, uint32_t depth)
{
	while (outline->lines.items[line].depth > depth)
		line--;
	return line;
}

/* Of the function's rows, that which differs from the line's own row in the fewest keys. */
static struct sonde_error *follow(struct table_page *table, struct outline_line from)
{
	struct outline *outline = &table->outline;
	const struct sort_keys *keys = &outline->rows.options.keys;
	size_t most_alike = 0;

	buffer_clear(&outline->filter);
	TRY(outline_list(outline));
	find_again(table, from.identity);
	vec_for_each (line, &outline->lines) {
		size_t alike = 1;

		if (line->depth || line->function != from.function)
			continue;
		for (size_t i = 0; i < keys->count; i++) {
			char own[24], other[24];

			alike += equal_string(
				outline_cell(outline, from.row, &keys->items[i], own),
				outline_cell(outline, line->row, &keys->items[i], other));
		}
		if (alike > most_alike)
			page_go_to(&table->page, line - outline->lines.items);
		most_alike = MAX(most_alike, alike);
	}
	if (most_alike)
		return outline_set_open(outline, table->page.cursor, true);
	tui_say(table->page.tui, "functions have no rows of their own; add sym to --sort");
	return NULL;
}

static struct sonde_error *press_on_line(struct table_page *table, struct outline_line line,
					 int key)
{
	struct outline *outline = &table->outline;
	struct tui_page *page = &table->page;

	switch (key) {
	case PRESS_ENTER:
	case PRESS_RIGHT:
		if (!page->tui->profile->events.items[page->tui->event].has_stacks)
			tui_say(page->tui, "the samples have no stacks; record them with -g");
		return outline_set_open(outline, page->cursor, key == PRESS_RIGHT || !line.is_open);
	case PRESS_LEFT:
		if (line.depth && !(line.is_open && line.can_open))
			page->cursor = parent_line(outline, page->cursor, line.depth - 1);
		return outline_set_open(outline, page->cursor, false);
	case 'e':
		return outline_open_heaviest(outline, page->cursor);
	case 'c':
		outline->order = outline->order == GRAPH_CALLEE ? GRAPH_CALLER : GRAPH_CALLEE;
		line = outline->lines.items[parent_line(outline, page->cursor, 0)];
		TRY(outline_list(outline));
		find_again(table, line.identity);
		return outline_set_open(outline, page->cursor, true);
	case 'a':
	case 'f':
		if (line.function != NO_FUNCTION)
			return key == 'a' ? code_page_open(page->tui, line.function)
					  : follow(table, line);
		tui_say(page->tui, "this row is not one function; open it and choose one");
		return NULL;
	default:
		return NULL;
	}
}

static struct sonde_error *press(struct tui_page *page, int key)
{
	struct table_page *table = table_of(page);
	struct outline *outline = &table->outline;

	if (page->takes_text || (key == PRESS_ESCAPE && outline->filter.bytes.count)) {
		TRY(edit_filter(table, key));
	} else if (key == '/') {
		buffer_clear(&outline->filter);
		TRY(edit_filter(table, PRESS_NONE));
	} else if (key == 's') {
		outline->sorts_by_self = !outline->sorts_by_self;
		page->cursor = 0;
		TRY(outline_list(outline));
	} else if (key == 'q') {
		page->is_closed = true;
	} else if (current_line(table)) {
		TRY(press_on_line(table, *current_line(table), key));
	}
	page->line_count = outline->lines.count;
	return NULL;
}

static void free_page(struct tui_page *page)
{
	outline_free(&table_of(page)->outline);
	free(table_of(page));
}

struct sonde_error *table_page_open(struct tui *tui)
{
	static const struct page_kind kind = {
		"Enter open  c callers/callees  s sort  / filter  a annotate  ? help  q quit",
		draw_heading,
		draw_line,
		draw_detail,
		press,
		update,
		free_page,
	};
	const struct report *report = tui->report;
	struct table_page *table = calloc(1, sizeof(*table));

	if (!table)
		return error_no_memory();
	table->page = (struct tui_page){ &kind, tui };
	table->outline.sorts_by_self = !report->rows.children;
	table->outline.order = report->graph.order;
	if (report->graph.order == GRAPH_NONE)
		table->outline.order = report->rows.children ? GRAPH_CALLER : GRAPH_CALLEE;
	TRY(tui_push(tui, &table->page));
	return update(&table->page);
}
