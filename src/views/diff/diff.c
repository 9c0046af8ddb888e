#include "views/diff/diff.h"

#include "views/diff/diff_names.h"

/* Without its modifiers, which a recorder adds when it may not sample the kernel. */
static size_t bare_length(const char *event)
{
	const char *colon = strrchr(event, ':'), *slash = strrchr(event, '/');

	if (slash)
		return slash - event;
	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHISDWeb")])
		return colon - event;
	return strlen(event);
}

/* From 0, for events that cannot be compared. */
static int likeness(struct diff_input a, struct diff_input b)
{
	const struct profile_event *first = &a.profile->events.items[a.event],
				   *second = &b.profile->events.items[b.event];
	size_t length = bare_length(first->name);

	if (strcmp(first->name, second->name) == 0)
		return 3;
	if (length == bare_length(second->name) && strncmp(first->name, second->name, length) == 0)
		return 2;
	return first->is_clock && second->is_clock &&
	       a.profile->quality.wall_clock == b.profile->quality.wall_clock;
}

uint32_t diff_match_event(struct diff_input before, const struct profile *after)
{
	uint32_t match = NO_EVENT;
	int best = 0;

	for (uint32_t event = 0; event < after->events.count; event++) {
		int found = likeness(before, (struct diff_input){ after, event });

		if (found > best) {
			best = found;
			match = event;
		}
	}
	return match;
}

static void costs_add(struct diff_costs *sum, const struct diff_costs *costs)
{
	for (enum side side = 0; side < SIDES; side++) {
		weight_add(&sum->side[side].weight, costs->side[side].weight);
		sum->side[side].variance += costs->side[side].variance;
	}
}

struct merger {
	struct diff *diff;
	u32_vec labels[SIDES];
	/* For each of the profile's entries, its leaf in our tree; 0 for those of other events. */
	u32_vec nodes[SIDES];
	struct tree_builder builder;
};

static void merger_free(struct merger *merger)
{
	for (enum side side = 0; side < SIDES; side++) {
		vec_free(&merger->labels[side]);
		vec_free(&merger->nodes[side]);
	}
	tree_builder_free(&merger->builder);
}

static struct sonde_error *merge_stacks(struct merger *merger, enum side side)
{
	const struct profile *profile = merger->diff->inputs[side].profile;
	CLEANUP(vec_free) u32_vec label_of_frame = { 0 };

	vec_for_each (frame, &profile->frames)
		TRY(vec_push(&label_of_frame, merger->labels[side].items[frame->function]));
	tree_builder_switch(&merger->builder, profile, label_of_frame.items);
	TRY(vec_resize(&merger->nodes[side], profile->entries.count));
	for (size_t i = 0; i < profile->entries.count; i++)
		if (profile->entries.items[i].event == merger->diff->inputs[side].event)
			TRY(tree_add_stack(&merger->builder, profile->entries.items[i].node,
					   &merger->nodes[side].items[i]));
	return NULL;
}

static void place_samples(const struct merger *merger, enum side side)
{
	struct diff *diff = merger->diff;
	const struct profile *profile = diff->inputs[side].profile;

	vec_for_each (sample, &profile->samples) {
		const struct profile_entry *entry = &profile->entries.items[sample->entry];
		struct profile_weight weight = { 1, sample->period };

		if (entry->event != diff->inputs[side].event)
			continue;

		uint32_t node = merger->nodes[side].items[sample->entry];
		struct diff_cost *cost = &diff->self.items[node].side[side];
		bool is_measured =
			frame_is_measured(profile_function_at(profile, entry->node)->type);

		weight_add(&cost->weight, weight);
		weight_add(&diff->tree.tree.nodes.items[node].self, weight);
		/* A period of 1 leaves nothing to chance either. */
		if (!is_measured && sample->period)
			cost->variance += (double)sample->period * (double)(sample->period - 1);
	}
}

static struct sonde_error *sum_up(struct diff *diff)
{
	CLEANUP(vec_free) u32_vec times_on_stack = { 0 };
	const struct tree *tree = &diff->tree.tree;

	TRY(vec_append(&diff->total, diff->self.items, diff->self.count));
	for (size_t i = tree->nodes.count; i-- > 1;)
		costs_add(&diff->total.items[tree->nodes.items[i].parent], &diff->total.items[i]);

	TRY(vec_resize(&times_on_stack, diff->functions.count));
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		uint32_t label = tree->nodes.items[walk.node].label;
		struct diff_function *function = &diff->functions.items[label];

		if (walk.leaving) {
			times_on_stack.items[label]--;
			continue;
		}
		costs_add(&function->self, &diff->self.items[walk.node]);
		if (!times_on_stack.items[label]++)
			costs_add(&function->children, &diff->total.items[walk.node]);
	}
	return NULL;
}

struct sonde_error *diff_build(const struct diff_input inputs[SIDES], struct diff *diff)
{
	CLEANUP(merger_free) struct merger merger = { diff, .builder.tree = &diff->tree.tree };
	struct tree *tree = &diff->tree.tree;

	memcpy(diff->inputs, inputs, sizeof(diff->inputs));
	TRY(diff_match_functions(diff, merger.labels));
	vec_for_each (matched, &diff->functions)
		TRY(vec_push(&diff->tree.names,
			     (struct tree_name){ matched->function.name, &matched->function }));

	TRY(vec_resize(&tree->nodes, 1));
	for (enum side side = 0; side < SIDES; side++)
		TRY(merge_stacks(&merger, side));
	TRY(vec_resize(&diff->self, tree->nodes.count));
	for (enum side side = 0; side < SIDES; side++)
		place_samples(&merger, side);
	TRY(tree_finish(tree, diff->functions.count));
	return sum_up(diff);
}

void diff_free(struct diff *diff)
{
	vec_free(&diff->functions);
	named_tree_free(&diff->tree);
	vec_free(&diff->self);
	vec_free(&diff->total);
	intern_table_free(&diff->names);
}

/*
 * A counter overflows at fixed distances, so chance decides where samples fall but not how many
 * there are: the whole is known to within the period that each thread left unfinished. Yields the
 * part of the total's variance that is left, which grows as filters let less of the whole through.
 */
static double uncertain_part(const struct diff *diff, enum side side)
{
	const struct profile *profile = diff->inputs[side].profile;
	double kept = (double)profile->samples.count / (double)MAX(profile->quality.samples, 1);
	double unfinished = (double)profile->tasks.count /
			    (double)MAX(diff_event(diff, side)->total.samples, 1);

	return MIN(1 - MIN(kept, 1) + unfinished, 1);
}

double diff_lost_cost(const struct diff *diff, enum side side)
{
	struct profile_weight total = diff_event(diff, side)->total;

	return (double)diff->inputs[side].profile->quality.lost_samples * (double)total.period /
	       (double)MAX(total.samples, 1);
}

struct change diff_change(const struct diff *diff, const struct diff_costs *costs)
{
	bool is_total = costs == diff->total.items;
	struct change change;
	double variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		change.cost[side] = (double)costs->side[side].weight.period;
		variance +=
			costs->side[side].variance * (is_total ? uncertain_part(diff, side) : 1);
	}
	change.noise = DIFF_STANDARD_ERRORS * sqrt(variance);
	if (!is_total)
		change.noise +=
			diff_lost_cost(diff, change_difference(change) > 0 ? BEFORE : AFTER);
	return change;
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	return COMPARE(fabs(change_difference(b->change)), fabs(change_difference(a->change)))
		       ?: COMPARE(b->change.cost[AFTER], a->change.cost[AFTER])
		       ?: COMPARE(a->function, b->function);
}

struct sonde_error *diff_rank(const struct diff *diff, bool children, diff_row_vec *rows)
{
	vec_for_each (function, &diff->functions) {
		const struct diff_costs *costs = children ? &function->children : &function->self;

		if (costs->side[BEFORE].weight.samples || costs->side[AFTER].weight.samples)
			TRY(vec_push(rows, (struct diff_row){ function, costs,
							      diff_change(diff, costs) }));
	}
	vec_sort(rows, compare_rows);
	return NULL;
}
