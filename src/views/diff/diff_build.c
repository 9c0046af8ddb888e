/* Adding up the costs of both sides' profiles, by stack and by function. */
#include "views/diff/diff.h"

#include "base/compare.h"
#include "base/parallel.h"
#include "trace/text_folded.h"
#include "views/diff/diff_names.h"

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
};

static void merger_free(struct merger *merger)
{
	vec_for_each (labels, &merger->labels)
		vec_free(labels);
	vec_free(&merger->labels);
	vec_for_each (source, &merger->sources)
		stack_source_free(source);
	vec_free(&merger->sources);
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

static struct sonde_error *merge_stacks(struct merger *merger)
{
	struct diff *diff = merger->diff;

	for (enum side side = 0; side < SIDES; side++)
		vec_for_each (input, &diff->inputs[side])
			TRY(add_source(merger, input));
	diff->stacks = (struct pruned_stacks){ diff->functions.count, PRUNED_STACKS_MAX_NODES };
	return pruned_stacks_build(&diff->stacks, merger->sources.items, merger->sources.count);
}

/* Only a node that has both callees and samples takes room for costs of its own. */
static struct sonde_error *lay_out_costs(struct diff *diff)
{
	const struct pruned_stacks *stacks = &diff->stacks;
	uint32_t no_costs = stacks->nodes.count, count = no_costs + 1;

	TRY(vec_resize(&diff->self_of_node, stacks->nodes.count));

	uint32_t *self_of_node = diff->self_of_node.items;

	for (uint32_t node = 0; node < stacks->nodes.count; node++) {
		self_of_node[node] = node;
		self_of_node[stacks->nodes.items[node].parent] = no_costs;
	}
	vec_for_each (leaves, &stacks->leaves)
		vec_for_each (leaf, leaves)
			if (*leaf && self_of_node[*leaf] == no_costs)
				self_of_node[*leaf] = count++;
	return vec_resize(&diff->costs, count);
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

/* Corrects the @variances of entries whose time was measured. */
static void vary_measured(const struct diff_input *input, double *variances)
{
	const struct profile *profile = input->profile;
	double unsampled_variance = variance_of_unsampled(input);

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		struct frame_type type = profile_function_at(profile, entry->node)->type;

		if (type.marker == MARKER_NOT_SAMPLED)
			variances[i] = (double)entry->weight.period * unsampled_variance;
		else if (frame_is_wait(type))
			variances[i] = 0;
	}
}

static bool has_measured_time(const struct profile *profile)
{
	vec_for_each (function, &profile->functions)
		if (frame_is_measured(function->type))
			return true;
	return false;
}

/* Yields one for each entry. */
static struct sonde_error *find_variances(const struct diff_input *input, double_vec *variances)
{
	const struct profile *profile = input->profile;
	uint64_t folded_period = 0;

	if (profile->is_from_folded)
		TRY(estimate_folded_period(profile, &folded_period));
	variances->count = 0;
	TRY(vec_resize(variances, profile->entries.count));
	/* A period of 1 leaves nothing to chance. */
	vec_for_each (sample, &profile->samples)
		variances->items[sample->entry] +=
			(double)sample->period * (double)(folded_period ?: sample->period - 1);
	if (has_measured_time(profile))
		vary_measured(input, variances->items);
	return NULL;
}

typedef VEC(struct diff_cost) diff_cost_vec;

/* What a function costs in one profile. */
struct function_cost {
	struct diff_cost self, children;
	/* The last node for which it was counted as a caller, as recursion counts once. */
	uint32_t counted_for;
};

/* Adds up the profiles of one side, and touches nothing of the other's. */
struct adder {
	struct diff *diff;
	const struct stack_source *sources;
	enum side side;

	/* Of the profile in hand: by entry, by node and by label. */
	double_vec variances;
	diff_cost_vec nodes;
	VEC(struct function_cost) functions;
};

static void adder_free(struct adder *adder)
{
	vec_free(&adder->variances);
	vec_free(&adder->nodes);
	vec_free(&adder->functions);
}

/* Counts @cost, which is that of the stacks that end in @leaf, for their functions. */
static void add_stack(struct adder *adder, uint32_t leaf, const struct diff_cost *cost)
{
	const struct pruned_node *nodes = adder->diff->stacks.nodes.items;

	cost_add(&adder->functions.items[nodes[leaf].label].self, cost);
	for (uint32_t node = leaf; node; node = nodes[node].parent) {
		struct function_cost *function = &adder->functions.items[nodes[node].label];

		if (function->counted_for != leaf)
			cost_add(&function->children, cost);
		function->counted_for = leaf;
	}
}

/* adder->nodes come with their own costs, and are left zeroed. */
static void add_nodes(struct adder *adder)
{
	struct diff *diff = adder->diff;
	struct diff_cost *costs = adder->nodes.items;

	for (uint32_t node = 1; node < adder->nodes.count; node++) {
		if (!costs[node].weight.samples)
			continue;

		uint32_t self = diff->self_of_node.items[node];

		add_stack(adder, node, &costs[node]);
		if (self != node)
			cost_add_profile(&diff->costs.items[self].side[adder->side], &costs[node]);
	}
	for (size_t node = adder->nodes.count; node--;) {
		if (!costs[node].weight.samples)
			continue;

		struct diff_cost total = TAKE(costs[node]);

		cost_add_profile(&diff->costs.items[node].side[adder->side], &total);
		if (node)
			cost_add(&costs[diff->stacks.nodes.items[node].parent], &total);
	}
}

/* Counts for each function the stacks of source @index that it was pruned from. */
static struct sonde_error *add_omitted(struct adder *adder, size_t index)
{
	struct diff *diff = adder->diff;
	CLEANUP(vec_free) omitted_cost_vec omitted = { 0 };

	TRY(pruned_stacks_sum_omitted(&diff->stacks, &adder->sources[index],
				      &diff->stacks.leaves.items[index], adder->variances.items,
				      &omitted));
	for (size_t i = 0; i < omitted.count; i++) {
		struct diff_cost cost = { omitted.items[i].weight,
					  .variance = omitted.items[i].variance };

		cost_add(&adder->functions.items[i].children, &cost);
		weight_add(&diff->functions.items[i].omitted[adder->side], cost.weight);
	}
	return NULL;
}

static struct sonde_error *add_profile(struct adder *adder, size_t index,
				       const struct diff_input *input)
{
	struct diff *diff = adder->diff;
	const u32_vec *leaves = &diff->stacks.leaves.items[index];

	adder->functions.count = 0;
	TRY(vec_resize(&adder->functions, diff->stacks.rare_label + 1));
	TRY(find_variances(input, &adder->variances));
	for (size_t i = 0; i < leaves->count; i++)
		if (leaves->items[i])
			cost_add(&adder->nodes.items[leaves->items[i]],
				 &(struct diff_cost){ input->profile->entries.items[i].weight,
						      .variance = adder->variances.items[i] });
	add_nodes(adder);
	if (diff->stacks.least_share)
		TRY(add_omitted(adder, index));
	for (size_t i = 0; i < diff->functions.count; i++) {
		const struct function_cost *cost = &adder->functions.items[i];

		cost_add_profile(&diff->functions.items[i].self.side[adder->side], &cost->self);
		cost_add_profile(&diff->functions.items[i].children.side[adder->side],
				 &cost->children);
	}
	return NULL;
}

static struct sonde_error *add_side(void *context, size_t side, unsigned int worker UNUSED)
{
	const struct merger *merger = context;
	struct diff *diff = merger->diff;
	CLEANUP(adder_free) struct adder adder = { diff, merger->sources.items, side };
	size_t index = side == BEFORE ? 0 : diff->inputs[BEFORE].count;

	TRY(vec_resize(&adder.nodes, diff->stacks.nodes.count));
	vec_for_each (input, &diff->inputs[side])
		TRY(add_profile(&adder, index++, input));
	return NULL;
}

struct sonde_error *diff_build(struct diff *diff)
{
	CLEANUP(merger_free) struct merger merger = { diff };

	TRY(diff_match_functions(diff, &merger.labels));
	TRY(merge_stacks(&merger));
	TRY(lay_out_costs(diff));
	return parallel_for(SIDES, diff->inputs[BEFORE].items->profile->jobs, add_side, &merger);
}

void diff_free(struct diff *diff)
{
	for (enum side side = 0; side < SIDES; side++)
		vec_free(&diff->inputs[side]);
	vec_free(&diff->functions);
	pruned_stacks_free(&diff->stacks);
	vec_free(&diff->costs);
	vec_free(&diff->self_of_node);
	intern_table_free(&diff->names);
}

struct sonde_error *diff_make_tree(const struct diff *diff, struct named_tree *tree)
{
	static const struct profile_function rare_callers = { RARE_CALLERS_NAME, "" };

	vec_for_each (matched, &diff->functions)
		TRY(vec_push(&tree->names,
			     (struct tree_name){ matched->function.name, &matched->function }));
	TRY(vec_push(&tree->names, (struct tree_name){ rare_callers.name, &rare_callers }));
	TRY(vec_resize(&tree->tree.nodes, diff->stacks.nodes.count));
	for (size_t i = 0; i < tree->tree.nodes.count; i++) {
		struct tree_node *node = &tree->tree.nodes.items[i];

		node->parent = diff->stacks.nodes.items[i].parent;
		node->label = diff->stacks.nodes.items[i].label;
		for (enum side side = 0; side < SIDES; side++) {
			struct profile_weight weight = diff_self(diff, i)->side[side].weight;

			/* Neither side is to be wider for having more profiles. */
			weight.period *= diff->inputs[side_other(side)].count;
			weight_add(&node->self, weight);
		}
	}
	return tree_finish(&tree->tree, tree->names.count);
}
