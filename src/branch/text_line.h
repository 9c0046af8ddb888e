/* The grammar of one line of `perf script`. Any run of blanks separates words. */
#pragma once

#include "base/intern.h"
#include "branch/branch.h"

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
	/* A branch, an error, a frequency or a sample. */
	LINE_RECORD,
	/* One frame of the sample before it, in @to. */
	LINE_FRAME,
};

struct text_line {
	/* Without its places, text and stack. */
	struct branch record;
	/* The thread's name, if it was printed. */
	struct slice comm;
	/* A sample's event, or an error's message. */
	struct slice text;
	/* A sample has only @to, and only if no frames follow. */
	struct text_place from, to;
};

/* @bytes holds no line end. */
enum line_kind text_line_parse(const char *bytes, size_t length, struct text_line *line);
