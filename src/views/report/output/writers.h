/* What every format of `sonde report` is given, and the writers, each in a file of its own. */
#pragma once

#include "base/buffer.h"
#include "views/annotate/annotate.h"
#include "views/report/call_graph.h"

/* Bits, for the columns of figures in a table for people. */
enum report_figure {
	REPORT_CHILDREN = 1 << 0,
	REPORT_SELF = 1 << 1,
	REPORT_SAMPLES = 1 << 2,
	REPORT_PERIOD = 1 << 3,
	REPORT_SYSTEM = 1 << 4,
	REPORT_USER = 1 << 5,
};

/* What perf's flags say of such a table. Zeroed, they say nothing. */
struct report_layout {
	/* In place of the usual figures, and beside them. */
	unsigned int figures, extra_figures;
	/* 0 for all. */
	unsigned int max_rows;
	/* These take report_write_columns(). */
	const char *separator;
	bool is_hierarchy;
	bool is_grouped;
};

/* What text shows of time off the CPU, if not the usual rows. See views/waits/. */
enum wait_view {
	WAITS_AS_ROWS,
	WAITS_BY_FUNCTION,
	/* By the one sort key. JSON has this beside its rows. */
	WAITS_BY_CAUSE,
};

struct report {
	const struct profile *profile;
	/* The recording's, for titles and the like. */
	const char *path;
	const struct meta *meta;
	/* From command_line_describe(). May be null or empty. */
	const char *command;
	/* Those to show. A format with room for one event is given at most one. */
	u32_vec events;
	struct row_options rows;
	enum wait_view waits;
	/* No filter has taken a part of a thread's time. */
	bool has_whole_threads;
	/* For views that show code. */
	struct annotate_options annotate;
	struct graph_options graph;
	/* Rows with a smaller share are left out. */
	double min_percent;
	/* One tree from the root down, in place of rows, which then have no keys. */
	bool is_tree;
	/* For text: in place of @min_percent, a limit that makes the tree short enough to read. */
	bool fits_tree;

	/* For pprof, and 0 where unknown: when sampling began, and how long it went on. */
	uint64_t start_wall_ns;
	uint64_t duration_ns;

	/* For text. With no @columns, names are never shortened. */
	unsigned int columns;
	bool colour;
	/* The end is what stays in view on a terminal. */
	bool warnings_last;
	/* Warnings are given in full, and not in a line each. */
	bool is_verbose;
	/* Nothing is said of the recording's quality. */
	bool is_bare;
	struct report_layout layout;
};

static inline unsigned int report_figures(const struct report *report)
{
	const struct report_layout *layout = &report->layout;
	unsigned int usual = REPORT_SELF | (report->rows.children ? REPORT_CHILDREN : 0) |
			     (layout->separator ? 0 : REPORT_SAMPLES);

	return (layout->figures ?: usual) | layout->extra_figures;
}

/* Write errors stay on the stream. */
typedef struct sonde_error *report_writer(FILE *stream, const struct report *report);

MUST_CHECK report_writer report_write_text;
MUST_CHECK report_writer report_write_columns;
MUST_CHECK report_writer report_write_json;
MUST_CHECK report_writer report_write_csv;
MUST_CHECK report_writer report_write_folded;
MUST_CHECK report_writer report_write_svg;
/* The profile should have DETAIL_LINES. */
MUST_CHECK report_writer report_write_pprof;
MUST_CHECK report_writer report_write_html;
MUST_CHECK report_writer report_write_firefox;
