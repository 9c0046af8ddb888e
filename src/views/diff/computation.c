#include "views/diff/computation.h"

#include "base/compare.h"
#include "base/parse.h"
#include "base/text.h"

#define WDIFF_PREFIX "wdiff:"

static struct sonde_error *parse_weights(const char *text, double weights[SIDES])
{
	CLEANUP(freep) char *words = strdup(text);
	char *rest = words;

	if (!words)
		return error_no_memory();
	for (enum side side = 0; side < SIDES; side++) {
		const char *word = side == BEFORE ? strsep(&rest, ",") : rest;

		if (!word || !parse_double(word, &weights[side]) || !isfinite(weights[side]))
			return error_new(SONDE_ERROR_USAGE,
					 "'%s' is not two weights, as in wdiff:1,2", text);
	}
	return NULL;
}

struct sonde_error *computation_parse(const char *text, struct computation *computation)
{
	static const char *const names[] = { [COMPUTE_DELTA] = "delta",
					     [COMPUTE_DELTA_ABS] = "delta-abs",
					     [COMPUTE_RATIO] = "ratio" };

	for (computation->method = COMPUTE_DELTA; computation->method < COMPUTE_WDIFF;
	     computation->method++)
		if (equal_string(text, names[computation->method]))
			return NULL;
	if (!text_starts_with(text, WDIFF_PREFIX))
		return error_new(SONDE_ERROR_USAGE,
				 "'%s' is not delta, delta-abs, ratio or wdiff:BEFORE,AFTER", text);
	return parse_weights(text + strlen(WDIFF_PREFIX), computation->weights);
}

double computation_apply(const struct computation *computation, const struct diff *diff,
			 const struct diff_costs *costs)
{
	double before = diff_per_run(diff, BEFORE, (double)costs->side[BEFORE].weight.period);
	double after = diff_per_run(diff, AFTER, (double)costs->side[AFTER].weight.period);

	if (computation->method == COMPUTE_RATIO)
		return before > 0 ? after / before : NAN;
	if (computation->method == COMPUTE_WDIFF)
		return after * computation->weights[AFTER] - before * computation->weights[BEFORE];
	return diff_share(diff, costs, AFTER) - diff_share(diff, costs, BEFORE);
}

struct ranking {
	const struct computation *computation;
	const struct diff *diff;
};

static double rank_of(const struct ranking *ranking, const struct diff_row *row)
{
	double figure = computation_apply(ranking->computation, ranking->diff, row->costs);

	/* What is new has grown beyond any ratio. */
	if (isnan(figure))
		return INFINITY;
	return ranking->computation->method == COMPUTE_DELTA_ABS ? fabs(figure) : figure;
}

static int compare_rows(const void *left, const void *right, void *ranking)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(rank_of(ranking, b), rank_of(ranking, a)) ?: COMPARE(b->change.cost[AFTER], a->change.cost[AFTER]) ?: COMPARE(a->function, b->function);
}

void computation_sort(const struct computation *computation, const struct diff *diff,
		      diff_row_vec *rows)
{
	if (computation->method != COMPUTE_NOTHING && rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows,
			&(struct ranking){ computation, diff });
}
