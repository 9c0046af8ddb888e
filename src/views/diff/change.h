/* How a cost differs between two measurements, and whether chance could explain that. */
#pragma once

#include <math.h>

#include "count/summary.h"

/* Of the interval around a change in counts that were taken apart. */
#define RUNS_CONFIDENCE 0.95

typedef VEC(double) double_vec;

enum side {
	BEFORE,
	AFTER,
	SIDES
};

struct change {
	double cost[SIDES];
	/* Chance explains a difference of up to this much. NaN if there is no telling. */
	double noise;
};

static inline const char *side_name(enum side side)
{
	return side == BEFORE ? "before" : "after";
}

static inline enum side side_other(enum side side)
{
	return side == BEFORE ? AFTER : BEFORE;
}

static inline double change_difference(struct change change)
{
	return change.cost[AFTER] - change.cost[BEFORE];
}

/* Of the earlier cost. Infinite if there was none, and now there is. */
static inline double change_as_percent(struct change change, double difference)
{
	return difference == 0 ? 0 : 100 * difference / change.cost[BEFORE];
}

static inline double change_percent(struct change change)
{
	return change_as_percent(change, change_difference(change));
}

/* No cost falls by more than all of it, however wide the noise. */
static inline double change_least_difference(struct change change)
{
	double least = change_difference(change) - change.noise;

	return least < -change.cost[BEFORE] ? -change.cost[BEFORE] : least;
}

/* The two ends of its interval. */
static inline double change_least_percent(struct change change)
{
	return change_as_percent(change, change_least_difference(change));
}

static inline double change_most_percent(struct change change)
{
	return change_as_percent(change, change_difference(change) + change.noise);
}

static inline bool change_is_noise(struct change change)
{
	return fabs(change_difference(change)) <= change.noise;
}

/* It grew by more than @limit_percent, and not by chance as far as is known. */
static inline bool change_is_regression(struct change change, double limit_percent)
{
	return change_percent(change) > limit_percent && !change_is_noise(change);
}

/* Each warning starts with the name of its side, unless both sides have it. */
void sides_warn(struct notes *notes, const string_vec warnings[SIDES]);

/* Compares two means. The noise is half of Welch's confidence interval for their difference. */
struct change change_of_runs(const struct spread runs[SIDES]);

/*
 * Compares runs that were made in pairs, of which there are at least two. A disturbed run can be
 * far off, so the fifth of the differences at either end is left out, and the noise is half of
 * Tukey and McLaughlin's interval for such a trimmed mean.
 */
MUST_CHECK struct sonde_error *change_of_pairs(const double_vec runs[SIDES], double confidence,
					       struct change *change);
