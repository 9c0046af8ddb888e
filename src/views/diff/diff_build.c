/* Adding up the costs of both sides' profiles, by stack and by function. */
#include "views/diff/diff.h"

#include "base/compare.h"
#include "trace/text_folded.h"
#include "views/diff/diff_names.h"
#include "views/profile/pruned_stacks.h"

static void cost_add(struct diff_cost *sum, const struct diff_cost *cost)
{
	weight_add(&sum->weight, cost->weight);
	sum->variance += cost->variance;
}

/* @cost is all that one profile has. */
static void cost_add_profile(struct diff_cost *sum, const struct diff_cost *cost)
{
	cost_add(sum, cost);
	sum->squares += (double)cost->weight.period * (double)cost->weight.period;
}

struct merger {
	struct diff *diff;
	/* For each of the profiles of both sides in turn. */
	diff_labels_vec labels;
	VEC(struct stack_source) sources;
	struct pruned_stacks stacks;
	/* The nodes whose function is not among their callers. */
	u32_vec outermost;
};

static void merger_free(struct merger *merger)
{
	vec_for_each (labels, &merger->labels)
		vec_free(labels);
	vec_free(&merger->labels);
	vec_for_each (source, &merger->sources)
		stack_source_free(source);
	vec_free(&merger->sources);
	pruned_stacks_free(&merger->stacks);
	vec_free(&merger->outermost);
}

static struct sonde_error *add_source(struct merger *merger, const struct diff_input *input)
{
	const u32_vec *labels = &merger->labels.items[merger->sources.count];

	TRY(vec_push(&merger->sources, (struct stack_source){ input->profile, input->event }));
	vec_for_each (frame, &input->profile->frames)
		TRY(vec_push(&vec_last(&merger->sources)->label_of_frame,
			     labels->items[frame->function]));
	return NULL;
}

/* Neither side is to be wider for having more profiles, so each counts @other_count times. */
static void add_widths(struct tree *tree, const struct profile *profile, const u32_vec *leaves,
		       size_t other_count)
{
	for (size_t i = 0; i < leaves->count; i++) {
		struct profile_weight weight = profile->entries.items[i].weight;

		weight.period *= other_count;
		if (leaves->items[i])
			weight_add(&tree->nodes.items[leaves->items[i]].self, weight);
	}
}

static struct sonde_error *merge_stacks(struct merger *merger)
{
	static const struct profile_function rare_callers = { RARE_CALLERS_NAME, "" };
	struct diff *diff = merger->diff;
	struct pruned_stacks *stacks = &merger->stacks;
	struct tree *tree = &diff->tree.tree;

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			TRY(add_source(merger, input));
	*stacks = (struct pruned_stacks){ diff->functions.count, PRUNED_STACKS_MAX_NODES };
	TRY(pruned_stacks_build(stacks, merger->sources.items, merger->sources.count));
	diff->least_share = stacks->least_share;

	vec_for_each (matched, &diff->functions)
		TRY(vec_push(&diff->tree.names,
			     (struct tree_name){ matched->function.name, &matched->function }));
	if (diff->least_share)
		TRY(vec_push(&diff->tree.names,
			     (struct tree_name){ rare_callers.name, &rare_callers }));
	TRY(vec_reserve(&tree->nodes, stacks->nodes.count));
	vec_for_each (node, &stacks->nodes)
		TRY(vec_push(&tree->nodes,
			     (struct tree_node){ node->parent, .label = node->label }));

	const u32_vec *leaves = stacks->leaves.items;

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			add_widths(tree, input->profile, leaves++,
				   diff->inputs[side_other(side)].count);
	return tree_finish(tree, diff->tree.names.count);
}

/*
 * Folded stacks do not say what they count. Most stacks of a profile have a sample or two, so
 * counts that are mostly huge are sums of periods, and the middle one is no less than a period.
 */
static struct sonde_error *estimate_folded_period(const struct profile *profile, uint64_t *period)
{
	CLEANUP(vec_free) u64_vec counts = { 0 };

	*period = 1;
	vec_for_each (sample, &profile->samples)
		TRY(vec_push(&counts, sample->period));
	vec_sort(&counts, compare_u64);
	if (counts.count && counts.items[(counts.count - 1) / 2] >= LEAST_FOLDED_PERIOD)
		*period = counts.items[(counts.count - 1) / 2];
	return NULL;
}

/*
 * Time that was not sampled is what the samples leave of a known whole, so it varies as a binomial
 * count does. Yields the variance for each unit of it.
 */
static double variance_of_unsampled(const struct diff_input *input)
{
	struct profile_weight sampled = { 0 };

	vec_for_each (entry, &input->profile->entries)
		if (entry->event == input->event &&
		    !frame_is_measured(profile_function_at(input->profile, entry->node)->type))
			weight_add(&sampled, entry->weight);
	if (!sampled.period)
		return 0;

	double mean_period = (double)sampled.period / (double)sampled.samples;

	return mean_period * (double)sampled.period / (double)diff_input_event(input)->total.period;
}

typedef VEC(struct diff_cost) diff_cost_vec;

/* What the variance of a profile's samples depends on. */
struct sampling {
	const struct profile *profile;
	double unsampled_variance;
	/* 0 unless it was read from folded stacks. */
	uint64_t folded_period;
};

static struct sonde_error *find_sampling(const struct diff_input *input, struct sampling *sampling)
{
	*sampling = (struct sampling){ input->profile, variance_of_unsampled(input) };
	if (!input->profile->is_from_folded)
		return NULL;
	return estimate_folded_period(input->profile, &sampling->folded_period);
}

static struct diff_cost cost_of(const struct sampling *sampling,
				const struct profile_sample *sample)
{
	const struct profile *profile = sampling->profile;
	struct frame_type type =
		profile_function_at(profile, profile->entries.items[sample->entry].node)->type;
	struct diff_cost cost = { { sampling->folded_period ? sample->period : 1,
				    sample->period } };

	/* Waits are measured, and a period of 1 leaves nothing to chance either. */
	if (type.marker == MARKER_NOT_SAMPLED)
		cost.variance = (double)sample->period * sampling->unsampled_variance;
	else if (!frame_is_wait(type) && sample->period)
		cost.variance = (double)sample->period *
				(double)(sampling->folded_period ?: sample->period - 1);
	return cost;
}

/* Adds each sample to its leaf among @nodes, and if they are not null, to its entry's @variances.
 */
static struct sonde_error *place_samples(const struct diff_input *input, const u32_vec *leaves,
					 struct diff_cost *nodes, double *variances)
{
	struct sampling sampling;

	TRY(find_sampling(input, &sampling));
	vec_for_each (sample, &input->profile->samples) {
		if (!leaves->items[sample->entry])
			continue;

		struct diff_cost cost = cost_of(&sampling, sample);

		cost_add(&nodes[leaves->items[sample->entry]], &cost);
		if (variances)
			variances[sample->entry] += cost.variance;
	}
	return NULL;
}

/* @nodes come with their own costs, and are left with their totals. */
static void add_nodes(struct diff *diff, enum side side, struct diff_cost *nodes)
{
	const struct tree *tree = &diff->tree.tree;

	for (size_t i = 0; i < tree->nodes.count; i++)
		cost_add_profile(&diff->self.items[i].side[side], &nodes[i]);
	for (size_t i = tree->nodes.count; i--;) {
		cost_add_profile(&diff->total.items[i].side[side], &nodes[i]);
		if (i)
			cost_add(&nodes[tree->nodes.items[i].parent], &nodes[i]);
	}
}

/* Adds to each function's @children the stacks of source @index that it was pruned from. */
static struct sonde_error *add_omitted(const struct merger *merger, enum side side, size_t index,
				       const double *variances, struct diff_cost *children)
{
	CLEANUP(vec_free) omitted_cost_vec omitted = { 0 };

	TRY(pruned_stacks_sum_omitted(&merger->stacks, &merger->sources.items[index],
				      &merger->stacks.leaves.items[index], variances, &omitted));
	for (size_t i = 0; i < omitted.count; i++) {
		struct diff_cost cost = { omitted.items[i].weight,
					  .variance = omitted.items[i].variance };

		cost_add(&children[i], &cost);
		weight_add(&merger->diff->functions.items[i].omitted[side], cost.weight);
	}
	return NULL;
}

static struct sonde_error *add_profile(const struct merger *merger, enum side side, size_t index,
				       const struct diff_input *input)
{
	struct diff *diff = merger->diff;
	const struct pruned_node *tree = merger->stacks.nodes.items;
	CLEANUP(vec_free) diff_cost_vec nodes = { 0 }, self = { 0 }, children = { 0 };
	CLEANUP(vec_free) double_vec variances = { 0 };

	TRY(vec_resize(&nodes, merger->stacks.nodes.count));
	TRY(vec_resize(&self, diff->tree.names.count));
	TRY(vec_resize(&children, diff->tree.names.count));
	TRY(vec_resize(&variances, diff->least_share ? input->profile->entries.count : 0));
	TRY(place_samples(input, &merger->stacks.leaves.items[index], nodes.items,
			  variances.items));
	for (size_t i = 1; i < nodes.count; i++)
		cost_add(&self.items[tree[i].label], &nodes.items[i]);
	add_nodes(diff, side, nodes.items);
	vec_for_each (node, &merger->outermost)
		cost_add(&children.items[tree[*node].label], &nodes.items[*node]);
	if (diff->least_share)
		TRY(add_omitted(merger, side, index, variances.items, children.items));
	for (size_t i = 0; i < diff->functions.count; i++) {
		cost_add_profile(&diff->functions.items[i].self.side[side], &self.items[i]);
		cost_add_profile(&diff->functions.items[i].children.side[side], &children.items[i]);
	}
	return NULL;
}

static struct sonde_error *find_outermost(const struct named_tree *named, u32_vec *outermost)
{
	CLEANUP(vec_free) u32_vec times_on_stack = { 0 };

	TRY(vec_resize(&times_on_stack, named->names.count));
	for (struct tree_walk walk = { 0 }; tree_walk_next(&named->tree, &walk);) {
		uint32_t label = named->tree.nodes.items[walk.node].label;

		if (walk.leaving)
			times_on_stack.items[label]--;
		else if (!times_on_stack.items[label]++)
			TRY(vec_push(outermost, walk.node));
	}
	return NULL;
}

struct sonde_error *diff_build(struct diff *diff)
{
	CLEANUP(merger_free) struct merger merger = { diff };
	size_t index = 0;

	TRY(diff_match_functions(diff, &merger.labels));
	TRY(merge_stacks(&merger));
	TRY(find_outermost(&diff->tree, &merger.outermost));
	TRY(vec_resize(&diff->self, diff->tree.tree.nodes.count));
	TRY(vec_resize(&diff->total, diff->tree.tree.nodes.count));
	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			TRY(add_profile(&merger, side, index++, input));
	return NULL;
}

void diff_free(struct diff *diff)
{
	for (enum side side = 0; side < SIDES; side++)
		vec_free(&diff->inputs[side]);
	vec_free(&diff->functions);
	named_tree_free(&diff->tree);
	vec_free(&diff->self);
	vec_free(&diff->total);
	intern_table_free(&diff->names);
}
