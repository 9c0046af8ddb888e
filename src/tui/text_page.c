/* A page of prose: help, warnings, or why something failed. */
#include "format/fit.h"
#include "tui/page.h"

enum {
	NARROWEST_LINE = 4
};

struct text_page {
	struct tui_page page;
	const char *title;
	string_vec lines;
	struct arena arena;
	char text[];
};

static struct text_page *text_of(struct tui_page *page)
{
	return container_of(page, struct text_page, page);
}

static void draw_heading(struct tui_page *page, struct screen *screen)
{
	screen_text(screen, LOOK_BOLD, text_of(page)->title);
}

static void draw_line(struct tui_page *page, struct screen *screen, size_t index)
{
	screen_text(screen, LOOK_PLAIN, text_of(page)->lines.items[index]);
}

static struct sonde_error *press(struct tui_page *page, int key)
{
	page->is_closed = key_goes_back(key) || key == PRESS_ENTER;
	return NULL;
}

static struct sonde_error *wrap(struct tui_page *page)
{
	size_t columns = MAX(screen_columns(page->tui->screen), NARROWEST_LINE);
	struct text_page *text = text_of(page);

	arena_free(&text->arena);
	page->line_count = text->lines.count = 0;
	for (const char *rest = text->text; *rest; page->line_count++) {
		const char *start = rest;
		const char *line = arena_strndup(&text->arena, start, fit_line(&rest, columns));

		TRY(line ? vec_push(&text->lines, line) : error_no_memory());
	}
	return NULL;
}

static void free_page(struct tui_page *page)
{
	struct text_page *text = text_of(page);

	vec_free(&text->lines);
	arena_free(&text->arena);
	free(text);
}

struct sonde_error *text_page_open(struct tui *tui, const char *title, const char *content)
{
	static const struct page_kind kind = {
		"q back", draw_heading, draw_line, NULL, press, wrap, free_page,
	};
	size_t size_bytes = strlen(content) + 1;
	struct text_page *text = malloc(sizeof(*text) + size_bytes);

	if (!text)
		return error_no_memory();
	*text = (struct text_page){ { &kind, tui }, title };
	memcpy(text->text, content, size_bytes);
	TRY(tui_push(tui, &text->page));
	return wrap(&text->page);
}
