/* What a page needs beside pruned stacks, to keep totals exact. web/stacks/omissions.js reads it.
 */
#pragma once

#include "format/html.h"
#include "views/profile/profile.h"

/* The weight of the stacks from which a function was omitted. */
struct omission {
	/* An event of the page, or a side of a comparison. */
	uint32_t series;
	uint32_t label;
	struct profile_weight weight;
};

typedef VEC(struct omission) omission_vec;

/* @least_share is as in struct pruned_stacks, and not 0. */
MUST_CHECK struct sonde_error *html_page_add_omissions(struct html_page *page, double least_share,
						       const omission_vec *omissions);
