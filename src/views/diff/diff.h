/*
 * One event of two profiles, side by side. Functions are matched by name alone, because addresses,
 * file names and commands all change from one build to the next. Costs are sums of periods.
 */
#pragma once

#include "views/diff/change.h"
#include "views/profile/tree.h"

/*
 * What counts as noise. Two would be too few, for a profile has hundreds of rows to be unlucky in.
 */
#define DIFF_STANDARD_ERRORS 3

struct diff_cost {
	struct profile_weight weight;
	/* The variance that the cost would have if samples fell independently of each other. */
	double variance;
};

struct diff_costs {
	struct diff_cost side[SIDES];
};

struct diff_function {
	/* Its library is the later profile's, if it is there. */
	struct profile_function function;
	struct diff_costs self;
	/* Of the stacks that it is on, each counted once however often it recurs. */
	struct diff_costs children;
};

struct diff_input {
	/* Built with diff_require(). It must outlive the diff. */
	const struct profile *profile;
	uint32_t event;
};

/* A zeroed one is empty. */
struct diff {
	struct diff_input inputs[SIDES];
	/* In order of name, so that an index is also a label of the tree. */
	VEC(struct diff_function) functions;
	/* The stacks of both sides, with their weights added, and no commands at the top. */
	struct named_tree tree;
	/* For each node: the stacks that end there, and all that pass through. */
	VEC(struct diff_costs) self, total;
	struct intern_table names;
};

static inline void diff_require(struct sample_options *needs)
{
	/* Their periods may differ a thousandfold, and the noise depends on that. */
	needs->keep_samples = true;
}

/* The event of @after that measures the same as the one of @before, or NO_EVENT. */
uint32_t diff_match_event(struct diff_input before, const struct profile *after);

MUST_CHECK struct sonde_error *diff_build(const struct diff_input inputs[SIDES], struct diff *diff);
void diff_free(struct diff *diff);

static inline const struct profile_event *diff_event(const struct diff *diff, enum side side)
{
	return &diff->inputs[side].profile->events.items[diff->inputs[side].event];
}

/* Samples are lost in bursts, so any one function may lack all of this. */
double diff_lost_cost(const struct diff *diff, enum side side);

/* For any costs that @diff holds. */
struct change diff_change(const struct diff *diff, const struct diff_costs *costs);

static inline struct change diff_total(const struct diff *diff)
{
	return diff_change(diff, &diff->total.items[0]);
}

static inline double diff_share(const struct diff *diff, const struct diff_costs *costs,
				enum side side)
{
	return weight_percent(costs->side[side].weight, diff_event(diff, side)->total,
			      WEIGHT_PERIOD);
}

struct diff_row {
	const struct diff_function *function;
	const struct diff_costs *costs;
	struct change change;
};

typedef VEC(struct diff_row) diff_row_vec;

/* Yields the functions that have a cost, from the largest change in either direction down. */
MUST_CHECK struct sonde_error *diff_rank(const struct diff *diff, bool children,
					 diff_row_vec *rows);
