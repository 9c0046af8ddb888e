/* Which functions of several profiles are the same one. */
#pragma once

#include "views/diff/diff.h"

typedef VEC(u32_vec) diff_labels_vec;

/*
 * Fills in diff->functions. For each profile of both sides in turn, it yields the index there of
 * each of its functions.
 */
MUST_CHECK struct sonde_error *diff_match_functions(struct diff *diff, diff_labels_vec *labels);
