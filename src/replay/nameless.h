/* Why samples have no function name, and what would give them one. */
#pragma once

#include "replay/site.h"

/* A zeroed one is empty and ready. */
struct nameless {
	/* By one more than binary_index(). The first is for addresses in no binary. */
	VEC(struct nameless_code) places;
};

/* For a @leaf that is not resolved. */
MUST_CHECK struct sonde_error *nameless_count(struct nameless *nameless, const struct site *leaf,
					      uint64_t samples);

/*
 * Appends a line end and the commonest cause, with its remedy if it has one; or else nothing. The
 * recording has @total such samples, of which a filter may have kept some from being counted.
 */
void nameless_explain(const struct nameless *nameless, uint64_t total, struct buffer *text);

void nameless_free(struct nameless *nameless);
