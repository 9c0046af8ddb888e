/* Two files of counts, side by side. */
#pragma once

#include "views/diff/change.h"
#include "views/stat/stat_file.h"

struct stat_diff_row {
	const struct stat_series *series[SIDES];
	struct change change;
};

typedef VEC(struct stat_diff_row) stat_diff_row_vec;

/*
 * Yields what was counted on both sides, in the order of the earlier file, and warns of what was
 * counted on one. With an @event, only that is looked at.
 */
MUST_CHECK struct sonde_error *stat_diff_build(const struct stat_file files[SIDES],
					       const char *event, struct notes *notes,
					       stat_diff_row_vec *rows);

/* Whether @series is of the event @name, with any modifiers or none. */
bool stat_series_is(const struct stat_series *series, const char *name);
