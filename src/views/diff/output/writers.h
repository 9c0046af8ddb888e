/* What every format of `sonde diff` is given, and the writers. Write errors stay on the stream. */
#pragma once

#include "format/amount.h"
#include "views/diff/comparison.h"

#define DIFF_ONE_RUN_ADVICE \
	"One recording a side cannot tell a slower program from a busier machine; 'sonde compare' can"

typedef struct sonde_error *comparison_writer(FILE *stream, const struct comparison *comparison);

MUST_CHECK comparison_writer diff_write_text;
MUST_CHECK comparison_writer diff_write_json;
/* These show the first of the diffs. */
MUST_CHECK comparison_writer diff_write_svg;
MUST_CHECK comparison_writer diff_write_page;

static inline bool comparison_shows(const struct comparison *comparison, const struct diff *diff,
				    const struct diff_row *row)
{
	if (comparison->baseline_only && !diff_share(diff, row->costs, BEFORE))
		return false;
	return MAX(diff_share(diff, row->costs, BEFORE), diff_share(diff, row->costs, AFTER)) >=
	       comparison->min_percent;
}

/* For people: "1.20 ms" or "1,200"; the same with a sign; and "+12.5%", "new" or "gone". */
struct amount amount_cost(double cost, bool is_clock);
struct amount amount_difference(double difference, bool is_clock);
struct amount amount_growth(struct change change);

/* How two commands compare, in a sentence. */
MUST_CHECK struct sonde_error *diff_state_verdict(const struct comparison *comparison,
						  struct buffer *text);

/* Of the picture and the page. */
MUST_CHECK struct sonde_error *diff_make_title(const struct comparison *comparison,
					       struct buffer *title);
