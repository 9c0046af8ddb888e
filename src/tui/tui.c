/* The frame around the pages, the keys that work on all of them, and the main loop. */
#include "format/amount.h"
#include "tui/page.h"

static const char help[] =
	"Everywhere\n"
	"  Up Down, k j   move; also PgUp PgDn, Home End\n"
	"  Tab            the next event\n"
	"  w              warnings: how far the result can be trusted\n"
	"  q              go back, or leave; Ctrl-C leaves at once\n"
	"\n"
	"In the table\n"
	"  Enter          open or close the tree under a line; also Right Left\n"
	"  e              open the heaviest path all the way\n"
	"  c              trees of callers, or of callees\n"
	"  s              sort by Self, or by Children\n"
	"  /              show only rows that hold some text; Esc shows all again\n"
	"  f              follow a line of a tree to its function's own row\n"
	"  a              annotate: show the function's source and instructions\n"
	"\n"
	"In annotated code\n"
	"  Enter, Right   follow a call or a jump\n"
	"  Left, Esc      go back to where that was\n"
	"  n N            the next hottest instruction, and the one before\n"
	"\n"
	"In sonde top\n"
	"  p              pause the display; sampling goes on\n"
	"  z              forget the samples so far\n";

void tui_require(struct sample_options *needs)
{
	needs->leaf_only = false;
	annotate_require(needs);
}

static void tui_free(struct tui *tui)
{
	screen_closep(&tui->screen);
	vec_for_each (page, &tui->pages)
		(*page)->kind->free(*page);
	vec_free(&tui->pages);
	annotator_freep(&tui->annotator);
	live_snapshot_freep(&tui->snapshot);
	buffer_free(&tui->message);
}

static void keep_cursor_in_view(struct tui_page *page, size_t rows)
{
	page->cursor = MIN(page->cursor, MAX(page->line_count, 1) - 1);
	page->top = MIN(page->top, page->line_count - MIN(page->line_count, rows));
	page->top = MIN(page->top, page->cursor);
	if (page->cursor >= page->top + rows)
		page->top = page->cursor - rows + 1;
}

static bool is_held(const struct tui *tui)
{
	return tui->is_paused || tui->pages.count > 1;
}

/* The profile's own, and then any others, such as those that annotating gave. */
static struct sonde_error *list_warnings(const struct tui *tui, string_vec *warnings)
{
	const string_vec *own = &tui->profile->quality.warnings;
	CLEANUP(vec_free) string_vec noted = { 0 };

	TRY(vec_append(warnings, own->items, own->count));
	TRY(notes_list(tui->notes, &noted));
	vec_for_each (warning, &noted)
		if (!own->count || !filter_accepts_name(own, *warning))
			TRY(vec_push(warnings, *warning));
	return NULL;
}

static void draw_title(const struct tui *tui)
{
	const struct profile_event *event = &tui->profile->events.items[tui->event];
	struct screen *screen = tui->screen;

	screen_line(screen, 0, true);
	screen_printf(screen, LOOK_PLAIN, "%s: %s sample%s, %s%s", event->name,
		      amount_count(event->total.samples).text, event->total.samples == 1 ? "" : "s",
		      amount_period(event->total.period, event->is_clock).text,
		      event->is_clock ? "" : " events");
	if (tui->live)
		screen_printf(screen, LOOK_PLAIN, ", in the last %.1f s%s",
			      (double)tui->snapshot->duration_ns / NS_PER_SECOND,
			      is_held(tui) ? " (paused)" : "");
	screen_text(screen, LOOK_PLAIN, " | ");
	screen_name(screen, LOOK_PLAIN, tui->report->path, screen_columns_left(screen));
}

static struct sonde_error *draw_trust(const struct tui *tui)
{
	const struct quality *quality = &tui->profile->quality;
	CLEANUP(vec_free) string_vec warnings = { 0 };
	struct screen *screen = tui->screen;

	TRY(list_warnings(tui, &warnings));
	screen_line(screen, 1, false);
	screen_printf(screen, LOOK_PLAIN, "%s lost, %s truncated, %s unresolved",
		      amount_count(quality->lost_samples).text,
		      amount_count(quality->truncated_stacks).text,
		      amount_count(quality->unresolved_samples).text);
	screen_printf(screen, LOOK_WARNING, "%s%s", quality->partial_file ? "; partial file" : "",
		      quality->user_only ? "; user space only" : "");
	if (warnings.count)
		screen_printf(screen, LOOK_WARNING, "; %zu warning%s (w)", warnings.count,
			      warnings.count == 1 ? "" : "s");
	return NULL;
}

static struct sonde_error *draw_frame(struct tui *tui, struct tui_page *page)
{
	struct screen *screen = tui->screen;

	draw_title(tui);
	TRY(draw_trust(tui));
	screen_line(screen, ROWS_ABOVE - 1, false);
	page->kind->draw_heading(page, screen);

	screen_line(screen, screen_rows(screen) - ROWS_BELOW, false);
	if (tui->message.bytes.count)
		screen_text(screen, LOOK_WARNING, buffer_string(&tui->message));
	else if (page->kind->draw_detail)
		page->kind->draw_detail(page, screen);
	screen_line(screen, screen_rows(screen) - 1, true);
	screen_text(screen, LOOK_PLAIN, page->kind->hints);
	return buffer_check(&tui->message);
}

static struct sonde_error *draw(struct tui *tui)
{
	struct tui_page *page = *vec_last(&tui->pages);
	struct screen *screen = tui->screen;
	bool is_framed = screen_rows(screen) >= FEWEST_FRAMED_ROWS;
	size_t rows = page_rows(screen);

	keep_cursor_in_view(page, rows);
	screen_begin(screen);
	if (is_framed)
		TRY(draw_frame(tui, page));
	for (size_t row = 0; row < rows && page->top + row < page->line_count; row++) {
		screen_line(screen, row + is_framed * ROWS_ABOVE, page->top + row == page->cursor);
		page->kind->draw_line(page, screen, page->top + row);
	}
	return screen_show(screen);
}

static struct sonde_error *update_pages(struct tui *tui)
{
	vec_for_each (page, &tui->pages)
		if ((*page)->kind->update)
			TRY((*page)->kind->update(*page));
	return NULL;
}

static struct sonde_error *take_snapshot(struct tui *tui)
{
	CLEANUP(live_snapshot_freep) struct live_snapshot *earlier = TAKE(tui->snapshot);

	annotator_freep(&tui->annotator);
	tui->annotator = NULL;
	TRY(live_profile_snapshot(tui->live, &tui->snapshot));
	tui->profile = &tui->snapshot->profile;
	return update_pages(tui);
}

static struct sonde_error *show_next_event(struct tui *tui)
{
	const struct profile *profile = tui->profile;
	uint32_t first = tui->event;

	do
		tui->event = (tui->event + 1) % profile->events.count;
	while (tui->event != first && profile->events.items[tui->event].is_dummy);
	if (tui->event == first)
		tui_say(tui, "there is no other event");
	return update_pages(tui);
}

static struct sonde_error *show_warnings(struct tui *tui)
{
	CLEANUP(vec_free) string_vec warnings = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(list_warnings(tui, &warnings));
	vec_for_each (warning, &warnings)
		buffer_printf(&text, "%s\n\n", *warning);
	TRY(buffer_check(&text));
	return text_page_open(tui, "Warnings", warnings.count ? buffer_string(&text) : "None.");
}

static bool move_cursor(struct tui_page *page, int key)
{
	size_t rows = page_rows(page->tui->screen);

	if (key == PRESS_UP || key == 'k') {
		page->cursor -= page->cursor > 0;
	} else if (key == PRESS_DOWN || key == 'j') {
		page->cursor++;
	} else if (key == PRESS_PAGE_UP) {
		page->cursor -= MIN(page->cursor, rows);
		page->top -= MIN(page->top, rows);
	} else if (key == PRESS_PAGE_DOWN || key == ' ') {
		page->cursor += rows;
		page->top += rows;
	} else if (key == PRESS_HOME || key == PRESS_END) {
		page->cursor = key == PRESS_END ? page->line_count : 0;
	} else {
		return false;
	}
	return true;
}

static struct sonde_error *press(struct tui *tui, struct tui_page *page, int key)
{
	if (key == PRESS_REDRAW)
		return update_pages(tui);
	buffer_clear(&tui->message);
	if (page->takes_text)
		return page->kind->press(page, key);
	if (move_cursor(page, key))
		return NULL;
	if (key == '\t')
		return show_next_event(tui);
	if (key == '?' || key == 'h')
		return text_page_open(tui, "Keys", help);
	if (key == 'w')
		return show_warnings(tui);
	if (key == 'p' && tui->live)
		tui->is_paused = !tui->is_paused;
	if (key == 'z' && tui->live && tui->pages.count == 1) {
		live_profile_forget(tui->live);
		return take_snapshot(tui);
	}
	return page->kind->press(page, key);
}

/* Returns when the screen has to be drawn again, or with @is_over set. */
static struct sonde_error *await_change(struct tui *tui, bool *is_over)
{
	struct tui_page *page = *vec_last(&tui->pages);
	enum live_news news = LIVE_NOTHING;
	int key;

	do {
		key = screen_wait(tui->screen, tui->live ? live_profile_fd(tui->live) : -1);
		if (tui->live)
			TRY(live_profile_advance(tui->live, &news));
		*is_over = key == PRESS_HANG_UP || news == LIVE_ENDED;
		if (*is_over)
			return NULL;
	} while (key == PRESS_NONE && (news != LIVE_DUE || is_held(tui)));

	if (key == PRESS_NONE)
		return take_snapshot(tui);
	TRY(press(tui, page, key));
	if (page->is_closed) {
		page->kind->free(page);
		*is_over = !--tui->pages.count;
	}
	return NULL;
}

static bool has_samples(const struct tui *tui, uint32_t event)
{
	return tui->profile->events.items[event].total.samples;
}

struct sonde_error *tui_run(const struct report *report, struct notes *notes,
			    struct live_profile *live)
{
	CLEANUP(tui_free)
	struct tui tui = { report, notes, .profile = report->profile, .live = live };

	/* The progress line would be written across the screen. */
	notes->on_progress = NULL;
	vec_for_each (event, &report->events)
		if (event == report->events.items ||
		    (!has_samples(&tui, tui.event) && has_samples(&tui, *event)))
			tui.event = *event;
	if (live)
		TRY(take_snapshot(&tui));
	TRY(screen_open(&tui.screen));
	TRY(table_page_open(&tui));
	for (bool is_over = false; !is_over;) {
		TRY(draw(&tui));
		TRY(await_change(&tui, &is_over));
	}
	return NULL;
}
