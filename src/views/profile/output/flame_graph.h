/*
 * A flame graph as one SVG file that needs nothing else. In a browser it has tooltips, zoom and
 * search; anywhere else it is a complete picture. The caller decides what colours and tooltips say.
 */
#pragma once

#include "base/buffer.h"
#include "views/profile/named_tree.h"

/* A tenth of a pixel, which a zoom still brings into view. */
#define FLAME_NARROWEST_PERCENT 0.01

struct flame_graph {
	const char *title;
	const char *subtitle;
	/* Null, or a line for the foot of the picture, which is where it opens. */
	const char *remark;
	/* Null, or text that is kept whole and not drawn. */
	const char *description;
	const string_vec *warnings;
	const struct named_tree *tree;
	/* What widths stand for. */
	enum weight_kind weight;
	/* Narrower frames are left out, and so are any far below a pixel. */
	double min_percent;

	/* Both are also asked about the root. A colour is 0xRRGGBB. */
	uint32_t (*colour)(const void *context, uint32_t node);
	void (*describe)(const void *context, uint32_t node, struct buffer *text);
	const void *context;
};

/* Write errors stay on the stream. */
MUST_CHECK struct sonde_error *flame_graph_write(FILE *stream, const struct flame_graph *graph);
