#include "views/profile/pruned_stacks.h"

#include <math.h>

#include "base/parallel.h"

/* Stands for a light leaf until that has a node. */
#define UNPLACED UINT32_MAX

enum {
	/* Shares are told apart by their powers of two, down to this one. */
	SHARE_BITS = 64,
	/* However many jobs there are, as the order of a sum of doubles changes its last digits. */
	OMISSION_SHARDS = 8,
	/* How far ahead a look-up is readied. */
	PREFETCH_STACKS = 16,
};

struct placement {
	/* Added up over events and sources, so it is no less than that of any one. */
	float share;
	/* If the segment is kept, that of its last label. If not, the last one kept above it. */
	uint32_t node;
};

/* The leaf of a stack whose last segment is not kept. */
struct light_leaf {
	/* The last one that is kept. */
	uint32_t node : 31;
	/* Frames are missing between the two. */
	bool has_marker : 1;
	uint32_t label;
};

struct pruner {
	struct pruned_stacks *stacks;
	struct segments segments;
	/* For each segment. */
	VEC(struct placement) placements;
	/* For each stack that has one, in order. */
	VEC(struct light_leaf) light_leaves;
	struct index_map light_index;
	/* For each node that is kept, its marker or 0. */
	u32_vec markers;
};

static void pruner_free(struct pruner *pruner)
{
	segments_free(&pruner->segments);
	vec_free(&pruner->placements);
	vec_free(&pruner->light_leaves);
	index_map_free(&pruner->light_index);
	vec_free(&pruner->markers);
}

/* One long wait matters as much as many short samples. */
static float share_of(const struct profile *profile, const struct profile_entry *entry)
{
	struct profile_weight total = profile->events.items[entry->event].total;

	return MAX((float)entry->weight.samples / (float)MAX(total.samples, 1),
		   (float)entry->weight.period / (float)MAX(total.period, 1));
}

static void weigh_segments(struct pruner *pruner, const struct stack_source *sources)
{
	const struct segments *segments = &pruner->segments;
	struct placement *placements = pruner->placements.items;

	for (size_t i = 0; i < segments->ends.count; i++) {
		const struct profile *profile = sources[i].profile;

		for (size_t entry = 0; entry < profile->entries.count; entry++)
			placements[segments->ends.items[i].items[entry]].share +=
				share_of(profile, &profile->entries.items[entry]);
	}
	for (size_t i = segments->list.count; --i;) {
		uint32_t parent = segments->list.items[i].parent;

		/* No command is too rare to be shown. */
		if (!parent && sources->head_of_entry.count)
			placements[i].share = 1;
		placements[parent].share += placements[i].share;
	}
	placements[0].share = 1;
}

/* The least power of two that lets few enough nodes through, or 0 if all do fit. */
static double choose_least_share(const struct pruner *pruner)
{
	size_t nodes_by_power[SHARE_BITS] = { 0 }, nodes = 0;

	for (size_t i = 1; i < pruner->placements.count; i++) {
		int power = ilogbf(pruner->placements.items[i].share);

		nodes_by_power[-MIN(MAX(power, 1 - SHARE_BITS), 0)] +=
			segment_length(&pruner->segments.list.items[i]);
	}
	for (int bits = 0; bits < SHARE_BITS; bits++) {
		nodes += nodes_by_power[bits];
		if (bits && nodes > pruner->stacks->max_nodes)
			return ldexp(1, 1 - bits);
	}
	return 0;
}

static bool is_kept(const struct pruner *pruner, uint32_t segment)
{
	return pruner->placements.items[segment].share >= pruner->stacks->least_share;
}

static struct sonde_error *add_kept_segments(struct pruner *pruner)
{
	struct placement *placements = pruner->placements.items;
	struct pruned_stacks *stacks = pruner->stacks;

	TRY(vec_resize(&stacks->nodes, 1));
	for (size_t i = 1; i < pruner->placements.count; i++) {
		const struct segment *segment = &pruner->segments.list.items[i];
		const uint32_t *labels = segment_labels(&pruner->segments, segment);
		uint32_t node = placements[segment->parent].node;

		for (size_t at = 0; is_kept(pruner, i) && at < segment_length(segment); at++) {
			TRY(vec_push(&stacks->nodes, (struct pruned_node){ node, labels[at] }));
			node = stacks->nodes.count - 1;
		}
		placements[i].node = node;
	}
	return NULL;
}

/* Takes @end from a stack's last segment to its leaf, or to UNPLACED. */
static struct sonde_error *find_leaf(struct pruner *pruner, uint32_t *end)
{
	uint32_t index = *end, node = pruner->placements.items[index].node;
	const struct segment *segment = &pruner->segments.list.items[index];

	*end = is_kept(pruner, index) ? node : UNPLACED;
	if (*end != UNPLACED)
		return NULL;

	struct light_leaf leaf = { node,
				   segment_length(segment) > 1 || !is_kept(pruner, segment->parent),
				   stack_table_frame(&pruner->segments.table, segment->last) };

	return vec_push(&pruner->light_leaves, leaf);
}

static uint64_t light_key(struct light_leaf leaf)
{
	return pair_key((uint32_t)leaf.node << 1 | leaf.has_marker, leaf.label);
}

static struct sonde_error *place_light_leaf(struct pruner *pruner, size_t index, uint32_t *node)
{
	struct pruned_stacks *stacks = pruner->stacks;
	const struct light_leaf *leaf = &pruner->light_leaves.items[index];
	uint32_t *marker = &pruner->markers.items[leaf->node];

	if (index + PREFETCH_STACKS < pruner->light_leaves.count)
		index_map_prefetch(&pruner->light_index, light_key(leaf[PREFETCH_STACKS]));
	if (leaf->has_marker && !*marker) {
		*marker = stacks->nodes.count;
		TRY(vec_push(&stacks->nodes,
			     (struct pruned_node){ leaf->node, stacks->rare_label }));
	}
	TRY_INDEX(index_map, &pruner->light_index, light_key(*leaf), &stacks->nodes, node,
		  (struct pruned_node){ leaf->has_marker ? *marker : leaf->node, leaf->label });
	return NULL;
}

static struct sonde_error *place_leaves(struct pruner *pruner)
{
	struct pruned_stacks *stacks = pruner->stacks;
	size_t placed = 0;
	bool has_marker = false;

	TRY(vec_resize(&stacks->leaves, pruner->segments.ends.count));
	for (size_t i = 0; i < stacks->leaves.count; i++) {
		stacks->leaves.items[i] = TAKE(pruner->segments.ends.items[i]);
		vec_for_each (end, &stacks->leaves.items[i])
			TRY(find_leaf(pruner, end));
	}
	/* These are by far the largest, so they go before the index grows. */
	segments_free(&pruner->segments);
	vec_free(&pruner->placements);

	TRY(vec_resize(&pruner->markers, stacks->nodes.count));
	vec_for_each (leaves, &stacks->leaves)
		vec_for_each (leaf, leaves)
			if (*leaf == UNPLACED)
				TRY(place_light_leaf(pruner, placed++, leaf));
	vec_for_each (marker, &pruner->markers)
		has_marker |= *marker != 0;
	if (!has_marker)
		stacks->least_share = 0;
	return NULL;
}

struct sonde_error *pruned_stacks_build(struct pruned_stacks *stacks,
					const struct stack_source *sources, size_t count)
{
	CLEANUP(pruner_free) struct pruner pruner = { stacks };

	TRY(segments_build(sources, count, &pruner.segments));
	TRY(vec_resize(&pruner.placements, pruner.segments.list.count));
	weigh_segments(&pruner, sources);
	stacks->least_share = choose_least_share(&pruner);
	TRY(add_kept_segments(&pruner));
	return place_leaves(&pruner);
}

void pruned_stacks_free(struct pruned_stacks *stacks)
{
	vec_free(&stacks->nodes);
	vec_for_each (leaves, &stacks->leaves)
		vec_free(leaves);
	vec_free(&stacks->leaves);
}

void pruning_describe(double least_share, struct buffer *text)
{
	double percent = 100 * least_share;

	buffer_printf(text,
		      "the stacks are too many to show whole, so calls with under %.*f%% are "
		      "joined in " RARE_CALLERS_NAME,
		      MAX(1 - (int)floor(log10(percent)), 0), percent);
}

struct label_sum {
	struct omitted_cost cost;
	/* Plus one: the last entry that showed it or was counted, as recursion counts once. */
	uint32_t entry;
};

struct omission_job {
	const struct pruned_stacks *stacks;
	const struct stack_source *source;
	const u32_vec *leaves;
	const double *variances;
	VEC(struct label_sum) shards[OMISSION_SHARDS];
};

static void omission_job_free(struct omission_job *job)
{
	for (size_t i = 0; i < OMISSION_SHARDS; i++)
		vec_free(&job->shards[i]);
}

static void omitted_cost_add(struct omitted_cost *sum, struct omitted_cost cost)
{
	weight_add(&sum->weight, cost.weight);
	sum->variance += cost.variance;
}

static void sum_entry(const struct omission_job *job, uint32_t index, const u32_vec *labels,
		      struct label_sum *sums)
{
	const struct pruned_node *nodes = job->stacks->nodes.items;
	struct omitted_cost cost = { job->source->profile->entries.items[index].weight,
				     job->variances ? job->variances[index] : 0 };

	for (uint32_t node = job->leaves->items[index]; node; node = nodes[node].parent)
		sums[nodes[node].label].entry = index + 1;
	vec_for_each (label, labels) {
		if (sums[*label].entry <= index)
			omitted_cost_add(&sums[*label].cost, cost);
		sums[*label].entry = index + 1;
	}
}

static bool is_shortened(const struct omission_job *job, size_t index)
{
	const struct pruned_node *nodes = job->stacks->nodes.items;
	uint32_t caller = nodes[job->leaves->items[index]].parent;

	return caller && nodes[caller].label == job->stacks->rare_label &&
	       stack_source_counts(job->source, &job->source->profile->entries.items[index]);
}

static struct sonde_error *sum_shard(void *context, size_t shard, unsigned int worker UNUSED)
{
	struct omission_job *job = context;
	const struct profile_entry *entries = job->source->profile->entries.items;
	size_t length = job->leaves->count / OMISSION_SHARDS + 1;
	size_t end = MIN((shard + 1) * length, job->leaves->count);
	CLEANUP(stack_group_free) struct stack_group group = { 0 };

	TRY(vec_resize(&job->shards[shard], job->stacks->rare_label + 1));
	for (size_t first = shard * length; first < end; first += group.count) {
		group.count = MIN(end - first, STACK_GROUP_SIZE);
		for (size_t i = 0; i < group.count; i++)
			group.leaves[i] =
				is_shortened(job, first + i) ? entries[first + i].node : 0;
		TRY(stack_source_list(job->source, &group));
		for (size_t i = 0; i < group.count; i++)
			if (group.leaves[i])
				sum_entry(job, first + i, &group.frames[i],
					  job->shards[shard].items);
	}
	return NULL;
}

struct sonde_error *pruned_stacks_sum_omitted(const struct pruned_stacks *stacks,
					      const struct stack_source *source,
					      const u32_vec *leaves, const double *variances,
					      omitted_cost_vec *costs)
{
	CLEANUP(omission_job_free) struct omission_job job = { stacks, source, leaves, variances };

	TRY(parallel_for(OMISSION_SHARDS, source->profile->jobs, sum_shard, &job));
	TRY(vec_resize(costs, stacks->rare_label));
	for (size_t shard = 0; shard < OMISSION_SHARDS; shard++)
		for (size_t label = 0; label < costs->count; label++)
			omitted_cost_add(&costs->items[label], job.shards[shard].items[label].cost);
	return NULL;
}
