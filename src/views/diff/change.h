/* How a cost differs between two measurements, and whether chance could explain that. */
#pragma once

#include <math.h>

#include "count/summary.h"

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

static inline double change_difference(struct change change)
{
	return change.cost[AFTER] - change.cost[BEFORE];
}

/* Of the earlier cost. Infinite if there was none, and now there is. */
static inline double change_percent(struct change change)
{
	double difference = change_difference(change);

	return difference == 0 ? 0 : 100 * difference / change.cost[BEFORE];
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

/* Compares two means. The noise is half of Welch's 95% confidence interval for their difference. */
struct change change_of_runs(const struct spread runs[SIDES]);
