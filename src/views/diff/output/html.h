/* The page that compares two profiles: a flame graph coloured by change, trees and a table. */
#pragma once

#include "views/profile/tree.h"

struct diff_page_side {
	/* For each node of the tree, the absolute cost of the stacks that end there. */
	const uint64_t *self;
	const struct quality *quality;
	/* A cost times this is the square of what it adds to the noise of a change. */
	double noise_factor;
	/* Widens the noise wherever this side has the smaller cost. */
	double lost_cost;
};

struct diff_page {
	const char *title;
	/* The stacks of both sides. Only its parents, labels and names are read. */
	const struct named_tree *tree;
	/* Costs are nanoseconds. */
	bool is_clock;
	struct diff_page_side before, after;
};

/* Write errors stay on the stream. */
MUST_CHECK struct sonde_error *diff_write_html(FILE *stream, const struct diff_page *diff);
