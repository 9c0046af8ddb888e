/* The figures of `perf diff -c`. */
#pragma once

#include "views/diff/diff.h"

enum computation_method {
	COMPUTE_NOTHING,
	/* The later share less the earlier, in points. The second is ranked by its size. */
	COMPUTE_DELTA,
	COMPUTE_DELTA_ABS,
	COMPUTE_RATIO,
	/* The later cost less the earlier, each times its weight. */
	COMPUTE_WDIFF,
};

struct computation {
	enum computation_method method;
	double weights[SIDES];
};

MUST_CHECK struct sonde_error *computation_parse(const char *text, struct computation *computation);

/* NaN for a ratio to nothing. */
double computation_apply(const struct computation *computation, const struct diff *diff,
			 const struct diff_costs *costs);

/* Puts the largest figure first. With COMPUTE_NOTHING, the rows stay as they are. */
void computation_sort(const struct computation *computation, const struct diff *diff,
		      diff_row_vec *rows);
