/* The layout of a function in columns of text: what is folded, and where jump arrows run. */
#pragma once

#include "views/annotate/output/writers.h"

enum {
	LISTING_MAX_LANES = 6,
	/* The lanes, an arrowhead and a terminator. */
	LISTING_GUTTER_BYTES = LISTING_MAX_LANES + 3,
};

struct listing_row {
	bool shown;
	/* A jump whose arrow is drawn. */
	bool leaves;
	/* A bit for each lane, from the text outwards: an arrow goes on upwards, or downwards. */
	uint8_t up, down;
	/* The lanes that this instruction is tied to, and whether some arrow ends at it. */
	uint8_t tied;
	bool arrives;
};

/* A zeroed one is empty. */
struct listing {
	/* One for each instruction. */
	VEC(struct listing_row) rows;
	unsigned int lanes;
};

MUST_CHECK struct sonde_error *listing_build(const struct annotate_view *view,
					     const struct annotation *annotation,
					     struct listing *listing);
void listing_free(struct listing *listing);

/* The arrows beside instruction @index, and beside any text that stands above it. */
void listing_draw(const struct listing *listing, size_t index, char gutter[LISTING_GUTTER_BYTES]);
void listing_draw_above(const struct listing *listing, size_t index,
			char gutter[LISTING_GUTTER_BYTES]);
