/* The grammar of one line of `perf script`. Any run of blanks separates words. */
#pragma once

#include "base/intern.h"
#include "trace/branch.h"

/* "HEX SYMBOL+0xOFFSET (DSO)". Slices point into the line. */
struct text_place {
	uint64_t address;
	/* Empty for "[unknown]", and where the field was not printed. */
	struct slice symbol, module;
	uint64_t offset;
	bool has_offset, has_module;
};

enum line_kind {
	LINE_STRAY,
	/* It starts like a record, but the rest is not understood. */
	LINE_DAMAGED,
	LINE_BLANK,
	/* A comment, or a record that has no bearing on a timeline. */
	LINE_IGNORED,
	/* It starts like a record, and text_line_parse_event() tells the rest. */
	LINE_HEAD,
	/* A branch, an error, a frequency or a sample. */
	LINE_RECORD,
	/* A sample, if the text was printed without the names of events. */
	LINE_NAMELESS,
	/* One frame of the sample before it, in @to. */
	LINE_FRAME,
	/* What "-F +srcline" prints below a place. */
	LINE_SOURCE,
};

/* The start of a line up to its event. Neighbouring branches mostly share theirs. */
struct text_head {
	char text[96];
	size_t length, comm_length;
	uint64_t time;
	int32_t pid, tid;
};

/* Starts zeroed, and serves for line after line. */
struct text_line {
	/* Without its places, text and stack. */
	struct branch record;
	/* The thread's name, if it was printed. */
	struct slice comm;
	/* A sample's event, or an error's message. */
	struct slice text;
	/* A sample has only @to, and only if no frames follow. */
	struct text_place from, to;
	/* What follows the time. */
	struct slice event;
	struct text_head last_head;
};

/* Takes the next line off @text, without its line feed. False if none is left. */
bool text_take_line(struct slice *text, struct slice *line);

/* @bytes holds no line end. */
enum line_kind text_line_parse(const char *bytes, size_t length, struct text_line *line);

/* Goes on after LINE_HEAD. The result depends on @line's event alone. */
enum line_kind text_line_parse_event(struct text_line *line);
