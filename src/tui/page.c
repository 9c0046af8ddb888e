#include "tui/page.h"

#include <stdarg.h>

struct sonde_error *tui_push(struct tui *tui, struct tui_page *page)
{
	struct sonde_error *error = vec_push(&tui->pages, page);

	if (error)
		page->kind->free(page);
	return error;
}

void tui_say(struct tui *tui, const char *format, ...)
{
	va_list arguments;

	buffer_clear(&tui->message);
	va_start(arguments, format);
	buffer_vprintf(&tui->message, format, arguments);
	va_end(arguments);
}

size_t page_rows(const struct screen *screen)
{
	size_t rows = screen_rows(screen);

	return rows < FEWEST_FRAMED_ROWS ? MAX(rows, 1) : rows - ROWS_ABOVE - ROWS_BELOW;
}

void page_go_to(struct tui_page *page, size_t line)
{
	size_t rows = page_rows(page->tui->screen);

	page->cursor = line;
	if (line < page->top || line >= page->top + rows)
		page->top = line - MIN(line, rows / 2);
}
