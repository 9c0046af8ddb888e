/* What every format of `sonde report` is given, and the writers, each in a file of its own. */
#pragma once

#include "base/buffer.h"
#include "views/annotate/annotate.h"
#include "views/report/call_graph.h"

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
	/* For views that show code. */
	struct annotate_options annotate;
	struct graph_options graph;
	/* Rows with a smaller share are left out. */
	double min_percent;

	/* For pprof, and 0 where unknown: when sampling began, and how long it went on. */
	uint64_t start_wall_ns;
	uint64_t duration_ns;

	/* For text. With no @columns, names are never shortened. */
	unsigned int columns;
	bool colour;
	/* The end is what stays in view on a terminal. */
	bool warnings_last;
};

/* Write errors stay on the stream. */
typedef struct sonde_error *report_writer(FILE *stream, const struct report *report);

MUST_CHECK report_writer report_write_text;
MUST_CHECK report_writer report_write_json;
MUST_CHECK report_writer report_write_csv;
MUST_CHECK report_writer report_write_folded;
MUST_CHECK report_writer report_write_svg;
/* The profile should have DETAIL_LINES. */
MUST_CHECK report_writer report_write_pprof;
MUST_CHECK report_writer report_write_html;
MUST_CHECK report_writer report_write_firefox;
