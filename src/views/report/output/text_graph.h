/* Call graphs as text: the one under a row, and the whole tree of --tree. */
#pragma once

#include "views/report/call_graph.h"
#include "views/report/output/text_parts.h"

/* Set the first two and leave the rest zeroed. */
struct graph_text {
	struct report_text *text;
	/* The width of the table's first column, which a graph is indented past. */
	size_t first_columns;

	struct call_graph graph;
	/* The lines that lead down to a step, and how many columns of them each depth has. */
	struct buffer guides;
	u32_vec guide_columns;
	struct buffer name;
};

void graph_text_free(struct graph_text *writer);

MUST_CHECK struct sonde_error *graph_text_write_row(struct graph_text *writer,
						    const struct report_row *row);
MUST_CHECK struct sonde_error *graph_text_write_tree(struct report_text *text);
