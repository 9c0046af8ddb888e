/* Which functions of two profiles are the same one. */
#pragma once

#include "views/diff/diff.h"

/* Fills in diff->functions, and yields for each side the index there of each of its functions. */
MUST_CHECK struct sonde_error *diff_match_functions(struct diff *diff, u32_vec labels[SIDES]);
