/* What every format of `sonde diff` is given, and the writers. Write errors stay on the stream. */
#pragma once

#include "format/amount.h"
#include "views/diff/comparison.h"

typedef struct sonde_error *comparison_writer(FILE *stream, const struct comparison *comparison);

MUST_CHECK comparison_writer diff_write_text;
MUST_CHECK comparison_writer diff_write_json;
/* These show the first of the diffs. */
MUST_CHECK comparison_writer diff_write_svg;
MUST_CHECK comparison_writer diff_write_page;

static inline bool comparison_shows(const struct comparison *comparison, const struct diff *diff,
				    const struct diff_row *row)
{
	return MAX(diff_share(diff, row->costs, BEFORE), diff_share(diff, row->costs, AFTER)) >=
	       comparison->min_percent;
}

/* For people: "1.20 ms" or "1,200"; the same with a sign; and "+12.5%", "new" or "gone". */
struct amount amount_cost(double cost, bool is_clock);
struct amount amount_difference(double difference, bool is_clock);
struct amount amount_growth(struct change change);
