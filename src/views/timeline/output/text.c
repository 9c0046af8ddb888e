/* A timeline as an indented tree for each track. */
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "format/amount.h"
#include "views/timeline/output/writers.h"

enum {
	START_COLUMNS = 14,
	DURATION_COLUMNS = 12,
	/* Deeper rows give their depth as a number, or deep recursion would fill the disk. */
	MOST_INDENTS = 64,
};

static struct amount seconds(uint64_t time_ns)
{
	struct amount amount;

	snprintf(amount.text, sizeof(amount.text), "%" PRIu64 ".%09" PRIu64,
		 time_ns / NS_PER_SECOND, time_ns % NS_PER_SECOND);
	return amount;
}

static struct amount length_of(const struct timeline *timeline, uint64_t length)
{
	return amount_period(length, timeline->axis == AXIS_NANOSECONDS);
}

static void begin_row(const struct timeline *timeline, FILE *stream, uint64_t time,
		      const char *duration, size_t depth)
{
	uint64_t offset = time - timeline->start;

	fprintf(stream, "%*s %*s  %*s", START_COLUMNS,
		(timeline->axis == AXIS_NANOSECONDS ? seconds(offset) : amount_count(offset)).text,
		DURATION_COLUMNS, duration, 2 * (int)MIN(depth, MOST_INDENTS), "");
	if (depth > MOST_INDENTS)
		fprintf(stream, "(depth %zu) ", depth);
}

static void write_span(const struct timeline *timeline, FILE *stream,
		       const struct timeline_span *span)
{
	const struct timeline_label *label = &timeline->labels.items[span->label];
	char duration[sizeof(struct amount) + 1];

	snprintf(duration, sizeof(duration), "%s%s", span->is_inferred ? ">" : "",
		 length_of(timeline, span->end - span->start).text);
	begin_row(timeline, stream, span->start, duration, span->depth);
	text_write(stream, label->name);
	if (label->file) {
		fputs("  ", stream);
		text_write(stream, path_last_part(label->file));
		fprintf(stream, ":%" PRIu32, label->line);
	}
	putc('\n', stream);
}

static void write_mark(const struct timeline *timeline, FILE *stream,
		       const struct timeline_mark *mark)
{
	begin_row(timeline, stream, mark->time, "", 0);
	fputs(mark->kind == MARK_ERROR ? "! error: " : "* ", stream);
	text_write(stream, mark->text ?: "");
	putc('\n', stream);
}

static void write_heading(const struct timeline *timeline, FILE *stream, const struct track *track)
{
	putc('\n', stream);
	if (track->kind == TRACK_THREAD) {
		fprintf(stream, "Thread %" PRId32, track->tid);
		if (track->pid != track->tid)
			fprintf(stream, " of process %" PRId32, track->pid);
		fputs(track->name ? ": " : "", stream);
	}
	text_write(stream, track->name ?: "");

	bool is_time = timeline->axis == AXIS_NANOSECONDS;
	fprintf(stream, "\n%*s %*s  %s\n", START_COLUMNS, is_time ? "Start (s)" : "Start",
		DURATION_COLUMNS,
		timeline->is_merged && track->kind == TRACK_THREAD ? "Merged span"
		: is_time                                          ? "Duration"
								   : "Instructions",
		"Name");
}

static void write_tree(struct track_cursor *cursor, FILE *stream)
{
	struct timeline_mark mark;
	struct timeline_span span;
	bool has_mark = track_next_mark(cursor, &mark), has_span = track_next_span(cursor, &span);

	if (has_span || has_mark)
		write_heading(cursor->timeline, stream, cursor->track);
	while ((has_span || has_mark) && !ferror(stream)) {
		/*
		 * An error has ended all frames, so it comes before an outermost one of its time.
		 */
		if (has_mark && (!has_span || mark.time < span.start ||
				 (mark.time == span.start && !span.depth))) {
			write_mark(cursor->timeline, stream, &mark);
			has_mark = track_next_mark(cursor, &mark);
		} else {
			write_span(cursor->timeline, stream, &span);
			has_span = track_next_span(cursor, &span);
		}
	}
}

static void write_counter(struct track_cursor *cursor, FILE *stream)
{
	struct timeline_value last = { 0 };
	uint64_t count = 0;

	for (struct timeline_value value; track_next_value(cursor, &value); count++)
		last = value;
	if (!count)
		return;
	if (track_has_thread(cursor->track))
		fprintf(stream, "Thread %" PRId32 ", ", cursor->track->tid);
	text_write(stream, cursor->track->name);
	fprintf(stream, ": %s at the end, from %s %s\n", amount_count(last.value).text,
		amount_count(count).text, count == 1 ? "reading" : "readings");
}

struct sonde_error *timeline_write_text(const struct timeline *timeline, FILE *stream)
{
	fputs(timeline->source ? "Timeline from " : "Timeline", stream);
	text_write(stream, timeline->source ?: "");
	fprintf(stream, ": %s", length_of(timeline, timeline->end - timeline->start).text);
	if (timeline->axis == AXIS_NANOSECONDS)
		fprintf(stream, ", starting at %s s\n", seconds(timeline->start).text);
	else
		fputs(" instructions. The time axis is instructions, not seconds\n", stream);
	if (timeline->is_merged)
		fputs("Spans are merged from samples, so one may stand for many calls\n", stream);

	vec_for_each (track, &timeline->tracks) {
		CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, *track };

		if ((*track)->kind == TRACK_COUNTER)
			write_counter(&cursor, stream);
		else
			write_tree(&cursor, stream);
		TRY(track_cursor_check(&cursor));
	}
	return NULL;
}
