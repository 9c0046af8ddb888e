/*
 * One event of two sets of profiles, side by side. Functions are matched by name alone, because
 * addresses, file names and commands all change from one build to the next. Costs are sums of
 * periods, for one run of the program.
 */
#pragma once

#include "views/diff/change.h"
#include "views/profile/named_tree.h"
#include "views/profile/pruned_stacks.h"

/*
 * What counts as noise. Two would be too few, for a profile has hundreds of rows to be unlucky in.
 */
#define DIFF_STANDARD_ERRORS 3

/* Of all the profiles of one side together. */
struct diff_cost {
	struct profile_weight weight;
	/* The sum of the squares of each profile's cost. */
	double squares;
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
	/* The part of that which the tree does not show, as it was pruned. */
	struct profile_weight omitted[SIDES];
};

struct diff_input {
	/* Built with diff_require(). It must outlive the diff. */
	const struct profile *profile;
	uint32_t event;
};

/* A zeroed one is empty. */
struct diff {
	/* The caller fills in these two. Each side has a profile at least. */
	VEC(struct diff_input) inputs[SIDES];
	/* How often the program ran in each profile. */
	unsigned int repeats;
	/* The samples are those of whole CPUs that fell in some jobs, so even their number is
	 * chance. */
	bool has_sampled_totals;

	/* In order of name, so that an index is also a label of the stacks. */
	VEC(struct diff_function) functions;
	/* The stacks of all profiles, with no commands at the top. */
	struct pruned_stacks stacks;
	/* For each node, of the stacks that pass through it. Then more, for diff_self(). */
	VEC(struct diff_costs) costs;
	/* For each node, an index of those. Most have no callees or no samples, and share theirs.
	 */
	u32_vec self_of_node;
	struct intern_table names;
};

static inline void diff_require(struct sample_options *needs)
{
	/* Their periods may differ a thousandfold, and the noise depends on that. */
	needs->keep_samples = true;
}

/* The event of @after that measures the same as the one of @before, or NO_EVENT. */
uint32_t diff_match_event(struct diff_input before, const struct profile *after);

MUST_CHECK struct sonde_error *diff_build(struct diff *diff);
void diff_free(struct diff *diff);

/* The same nodes, with the costs of both sides added in proportion. @tree starts zeroed. */
MUST_CHECK struct sonde_error *diff_make_tree(const struct diff *diff, struct named_tree *tree);

static inline const struct profile_event *diff_input_event(const struct diff_input *input)
{
	return &input->profile->events.items[input->event];
}

/* For its name and kind. */
static inline const struct profile_event *diff_event(const struct diff *diff, enum side side)
{
	return diff_input_event(diff->inputs[side].items);
}

/* Of the stacks that pass through @node. All pass through node 0. */
static inline const struct diff_costs *diff_inclusive(const struct diff *diff, uint32_t node)
{
	return &diff->costs.items[node];
}

/* Of those that end there. */
static inline const struct diff_costs *diff_self(const struct diff *diff, uint32_t node)
{
	return &diff->costs.items[diff->self_of_node.items[node]];
}

static inline struct profile_weight diff_total_weight(const struct diff *diff, enum side side)
{
	return diff_inclusive(diff, 0)->side[side].weight;
}

/* Takes what all of a side's profiles add up to, and yields that of one run. */
static inline double diff_per_run(const struct diff *diff, enum side side, double sum)
{
	return sum / (double)diff->inputs[side].count / diff->repeats;
}

/* Whether the noise takes in how runs differ, and not only how samples fall. */
static inline bool diff_knows_spread(const struct diff *diff)
{
	return diff->inputs[BEFORE].count > 1 && diff->inputs[AFTER].count > 1;
}

/* Of one run. */
static inline uint64_t diff_period(const struct diff *diff, const struct diff_costs *costs,
				   enum side side)
{
	uint64_t runs = diff->inputs[side].count * diff->repeats,
		 sum = costs->side[side].weight.period;

	return sum / runs + (2 * (sum % runs) >= runs);
}

/* Of all of a side's profiles. It borrows the warnings of the first. */
struct quality diff_quality(const struct diff *diff, enum side side);

/* For any costs that @diff holds. */
struct change diff_change(const struct diff *diff, const struct diff_costs *costs);

/* As change_is_noise() of the above, and mostly much faster. */
bool diff_is_noise(const struct diff *diff, const struct diff_costs *costs);

static inline struct change diff_total(const struct diff *diff)
{
	return diff_change(diff, diff_inclusive(diff, 0));
}

static inline double diff_share(const struct diff *diff, const struct diff_costs *costs,
				enum side side)
{
	return weight_percent(costs->side[side].weight, diff_total_weight(diff, side),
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

/*
 * Keeps the ranked rows that changed beyond noise, and a few that changed by more than all of
 * those. Without them, a small change that happens to be steady would pass for the cause.
 */
void diff_drop_noise(diff_row_vec *rows);
