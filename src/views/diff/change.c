#include "views/diff/change.h"

#include "base/compare.h"

/* Of the distribution's width. The result is then good to five digits. */
#define INTEGRATION_STEP 1e-3

/*
 * The value that Student's t stays within, with the chance @confidence. With t = sqrt(n) tan(a),
 * its density over the angle a is cos(a)^(n - 1), which is bounded and easy to integrate.
 */
static double critical_t(double freedom, double confidence)
{
	double whole = sqrt(M_PI) / 2 * exp(lgamma(freedom / 2) - lgamma((freedom + 1) / 2));
	double step = INTEGRATION_STEP / sqrt(freedom), missing = confidence * whole, angle = 0;

	for (;;) {
		double density = pow(cos(angle + step / 2), freedom - 1);

		if (density * step >= missing)
			return sqrt(freedom) * tan(angle + missing / density);
		missing -= density * step;
		angle += step;
	}
}

struct change change_of_runs(const struct spread runs[SIDES])
{
	struct change change = { { runs[BEFORE].mean, runs[AFTER].mean }, NAN };
	double variance = 0, unsureness = 0;

	for (enum side side = 0; side < SIDES; side++) {
		double count = (double)runs[side].count;

		if (count < 2)
			return change;

		double of_mean = runs[side].squared_deviations / (count - 1) / count;
		variance += of_mean;
		unsureness += of_mean * of_mean / (count - 1);
	}
	change.noise = unsureness > 0
			       ? critical_t(variance * variance / unsureness, RUNS_CONFIDENCE) *
					 sqrt(variance)
			       : 0;
	return change;
}

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

struct trimmed_mean {
	double mean, standard_error, freedom;
};

/* Sorts @values. */
static struct trimmed_mean trim(double_vec *values)
{
	size_t first = values->count / 5, last = values->count - 1 - first;
	struct spread kept = { 0 }, winsorized = { 0 };

	vec_sort(values, compare_doubles);
	for (size_t i = 0; i < values->count; i++) {
		if (i >= first && i <= last)
			spread_add(&kept, values->items[i]);
		spread_add(&winsorized, values->items[MIN(MAX(i, first), last)]);
	}

	double freedom = (double)kept.count - 1;

	return (struct trimmed_mean){
		kept.mean, sqrt(winsorized.squared_deviations / (double)kept.count / freedom),
		freedom
	};
}

struct sonde_error *change_of_pairs(const double_vec runs[SIDES], double confidence,
				    struct change *change)
{
	CLEANUP(vec_free) double_vec values = { 0 };

	TRY(vec_append(&values, runs[BEFORE].items, runs[BEFORE].count));

	double before = trim(&values).mean;

	for (size_t i = 0; i < values.count; i++)
		values.items[i] = runs[AFTER].items[i] - runs[BEFORE].items[i];

	struct trimmed_mean difference = trim(&values);

	*change = (struct change){ { before, MAX(before + difference.mean, 0.0) },
				   critical_t(difference.freedom, confidence) *
					   difference.standard_error };
	return NULL;
}

static bool is_among(const string_vec *warnings, const char *warning)
{
	vec_for_each (other, warnings)
		if (equal_string(*other, warning))
			return true;
	return false;
}

void sides_warn(struct notes *notes, const string_vec warnings[SIDES])
{
	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each (warning, &warnings[side]) {
			if (!is_among(&warnings[side_other(side)], *warning))
				notes_warn(notes, "%s: %s", side_name(side), *warning);
			else
				notes_warn(notes, "%s", *warning);
		}
	}
}
