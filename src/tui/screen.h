/*
 * The whole terminal, drawn a line at a time, and its keys. Whatever is drawn stays text and is cut
 * at the right edge. There is one terminal, so only one screen is open at a time, on one thread.
 */
#pragma once

#include "base/error.h"

/* Other keys are the bytes that they send. */
enum screen_key {
	PRESS_NONE = -1,
	PRESS_UP = 256,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_ENTER,
	PRESS_BACKSPACE,
	PRESS_ESCAPE,
	/* The screen has to be drawn again, as after a change of size. */
	PRESS_REDRAW,
	/* The terminal has gone. */
	PRESS_HANG_UP,
};

enum look {
	LOOK_PLAIN,
	LOOK_BOLD,
	LOOK_FAINT,
	LOOK_HOT,
	LOOK_WARM,
	LOOK_WARNING,
	LOOK_SOURCE,
};

struct screen;

/* Whether standard output is a terminal on which a screen can be drawn. */
bool screen_is_possible(void);

/* The terminal is put back as it was by screen_close(), and by any signal that ends the process. */
MUST_CHECK struct sonde_error *screen_open(struct screen **screen);
void screen_close(struct screen *screen);
DEFINE_CLEANUP(struct screen, screen_close)

size_t screen_rows(const struct screen *screen);
size_t screen_columns(const struct screen *screen);
/* On the current line. */
size_t screen_columns_left(const struct screen *screen);

/* A picture starts blank, and the terminal gets it whole. */
void screen_begin(struct screen *screen);
MUST_CHECK struct sonde_error *screen_show(struct screen *screen);

/* A row below the last takes text, and shows none. */
void screen_line(struct screen *screen, size_t row, bool is_highlighted);
void screen_text(struct screen *screen, enum look look, const char *text);
PRINTF_LIKE(3, 4)
void screen_printf(struct screen *screen, enum look look, const char *format, ...);
/* Shortens or pads @name to @columns. */
void screen_name(struct screen *screen, enum look look, const char *name, size_t columns);
/* "100.00%" and a gap, in a colour that goes with its size. */
void screen_percent(struct screen *screen, double percent);

/* Yields PRESS_NONE after a short while, or as soon as @other_fd, unless it is -1, can be read. */
int screen_wait(struct screen *screen, int other_fd);
