/* The stacks under a row one by one, as `perf report -g flat` and `-g folded` give them. */
#pragma once

#include "views/report/call_graph.h"

/* @graph is only room to work in. */
MUST_CHECK struct sonde_error *chains_write(FILE *stream, struct call_graph *graph,
					    const struct rows *rows, const struct report_row *row,
					    const struct graph_options *options);
