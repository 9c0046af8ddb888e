/*
 * The interface is a stack of pages, each a list of lines with a cursor. This is what they share.
 */
#pragma once

#include "tui/screen.h"
#include "tui/tui.h"

enum {
	/* The title, the trust line and the heading; the detail and the hints. */
	ROWS_ABOVE = 3,
	ROWS_BELOW = 2,
	/* With fewer rows than this, the page gets them all. */
	FEWEST_FRAMED_ROWS = ROWS_ABOVE + ROWS_BELOW + 2,
};

struct tui_page;
struct tui;

struct page_kind {
	/* The commonest keys, for the last line. */
	const char *hints;
	/* Each of these draws on a line that has been begun. */
	void (*draw_heading)(struct tui_page *page, struct screen *screen);
	void (*draw_line)(struct tui_page *page, struct screen *screen, size_t index);
	/* Optional: more about the line under the cursor. */
	void (*draw_detail)(struct tui_page *page, struct screen *screen);
	/* Gets every key that does not move the cursor or open a page of text. */
	struct sonde_error *(*press)(struct tui_page *page, int key);
	/* Optional: the profile, the event or the screen's size has changed. */
	struct sonde_error *(*update)(struct tui_page *page);
	void (*free)(struct tui_page *page);
};

/* Each kind of page embeds this. */
struct tui_page {
	const struct page_kind *kind;
	struct tui *tui;
	size_t line_count, cursor, top;
	/* The user is typing, so that letters are no commands. */
	bool takes_text;
	bool is_closed;
};

struct tui {
	const struct report *report;
	struct notes *notes;
	struct screen *screen;
	/* It changes only while the first page is the only one. */
	const struct profile *profile;
	uint32_t event;
	/* Made when it is first needed. */
	struct annotator *annotator;
	VEC(struct tui_page *) pages;
	/* Stands in for the detail until the next key. */
	struct buffer message;

	struct live_profile *live;
	struct live_snapshot *snapshot;
	bool is_paused;
};

/* Takes over @page, even on failure. */
MUST_CHECK struct sonde_error *tui_push(struct tui *tui, struct tui_page *page);

PRINTF_LIKE(2, 3) void tui_say(struct tui *tui, const char *format, ...);

/* How many rows are left for a page's lines. */
size_t page_rows(const struct screen *screen);

/* Moves the cursor, and scrolls so that it is in the middle if it was out of view. */
void page_go_to(struct tui_page *page, size_t line);

static inline bool key_goes_back(int key)
{
	return key == PRESS_ESCAPE || key == PRESS_LEFT || key == PRESS_BACKSPACE || key == 'q';
}

/* The rows of a report, which open into their callers or callees. */
MUST_CHECK struct sonde_error *table_page_open(struct tui *tui);

/* The source and instructions of one of the profile's functions; or says why there are none. */
MUST_CHECK struct sonde_error *code_page_open(struct tui *tui, uint32_t function);

/* @title must last. @text is copied, and wrapped to fit. */
MUST_CHECK struct sonde_error *text_page_open(struct tui *tui, const char *title, const char *text);
