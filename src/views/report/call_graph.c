#include "views/report/call_graph.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/index.h"

/* A node of the stacks that a step stands for. Member 0 is unused, so that 0 ends a list. */
struct graph_member {
	uint32_t node;
	uint32_t next;
	struct profile_weight weight;
};

/* A step whose own children are yet to be found. */
struct graph_branch {
	struct graph_step step;
	uint32_t first_member;
};

struct growth {
	struct call_graph *graph;
	const struct rows *rows;
	const struct graph_options *options;
	/* Only the stacks that end in the row count, and weight_of_segment holds their weights. */
	bool restricted;
	/* The siblings being gathered are the pending branches from this one on. */
	size_t first_sibling;
	uint32_t depth;
};

/* The others are the heads of groups. */
static bool is_frame(const struct growth *growth, uint32_t node)
{
	return stack_table_parent(&growth->rows->stacks.table, node) != 0;
}

static bool is_heavy_enough(const struct growth *growth, struct profile_weight weight)
{
	return weight_percent(weight, growth->rows->total, growth->rows->options.weight) >=
	       growth->options->min_percent;
}

static uint64_t shown_address(const struct profile_frame *frame, enum graph_key key)
{
	return key == GRAPH_BY_ADDRESS && !frame->file ? frame->address : 0;
}

const char *graph_step_name(const struct graph_step *step, const struct profile *profile,
			    enum graph_key key, struct buffer *scratch)
{
	const struct profile_frame *frame = &profile->frames.items[step->frame];
	const char *function = profile->functions.items[step->function].name;

	buffer_clear(scratch);
	if (key != GRAPH_BY_FUNCTION && frame->file)
		buffer_printf(scratch, "%s %s:%u", function, path_last_part(frame->file),
			      frame->line);
	else if (shown_address(frame, key))
		buffer_printf(scratch, "%s 0x%" PRIx64, function, frame->address);
	else
		return function;
	return buffer_string(scratch);
}

static struct sonde_error *find_places(struct call_graph *graph, const struct profile *profile,
				       enum graph_key key)
{
	CLEANUP(quad_map_free) struct quad_map places = { 0 };

	vec_for_each (frame, &profile->frames) {
		struct quad place = { pair_key(frame->function, frame->line),
				      (uintptr_t)frame->file ?: shown_address(frame, key) };
		struct quad_map_entry *entry;
		bool is_new;

		TRY(quad_map_insert(&places, place, &entry, &is_new));
		if (is_new)
			entry->value = places.count - 1;
		TRY(vec_push(&graph->place_of_frame, entry->value));
	}
	return NULL;
}

/* Holds one more than the index of the pending sibling for @frame, or 0. */
static uint32_t *find_slot(const struct growth *growth, uint32_t frame)
{
	const struct call_graph *graph = growth->graph;
	uint32_t place = graph->place_of_frame.count
				 ? graph->place_of_frame.items[frame]
				 : growth->rows->profile->frames.items[frame].function;

	return &graph->branch_of_place.items[place];
}

/* Links a member into the sibling that stands for its place. */
static struct sonde_error *gather(struct growth *growth, uint32_t index)
{
	struct call_graph *graph = growth->graph;
	struct graph_member *member = &graph->members.items[index];
	uint32_t label = stack_table_frame(&growth->rows->stacks.table, member->node);
	const struct profile_frame *frame = &growth->rows->profile->frames.items[label];
	uint32_t *slot = find_slot(growth, label);

	if (!*slot) {
		struct graph_step step = { frame->function, growth->depth, .inlined = true,
					   .frame = label };

		TRY(vec_push(&graph->pending, (struct graph_branch){ step }));
		*slot = graph->pending.count;
	}

	struct graph_branch *branch = &graph->pending.items[*slot - 1];
	weight_add(&branch->step.weight, member->weight);
	weight_add(&branch->step.self, rows_self_at(growth->rows, member->node));
	branch->step.inlined &= frame->inlined;
	member->next = branch->first_member;
	branch->first_member = index;
	return NULL;
}

static struct sonde_error *gather_node(struct growth *growth, uint32_t node,
				       struct profile_weight weight)
{
	TRY(vec_push(&growth->graph->members, (struct graph_member){ node, 0, weight }));
	return gather(growth, growth->graph->members.count - 1);
}

/* The first nodes of the segments below segment @parent. */
static struct sonde_error *gather_segments(struct growth *growth, uint32_t parent)
{
	const struct tree_node *tree = growth->rows->tree.nodes.items;

	for (uint32_t child = tree[parent].first_child; child; child = tree[child].next_sibling) {
		struct profile_weight weight =
			growth->restricted ? growth->graph->weight_of_segment.items[child]
					   : tree[child].total;

		if (weight.samples)
			TRY(gather_node(growth, growth->rows->stacks.list.items[child].first,
					weight));
	}
	return NULL;
}

static struct sonde_error *gather_callees(struct growth *growth, uint32_t index)
{
	const struct segments *stacks = &growth->rows->stacks;
	struct graph_member *member = &growth->graph->members.items[index];
	uint32_t segment = segments_find(stacks, member->node);

	if (member->node == stacks->list.items[segment].last)
		return gather_segments(growth, segment);
	member->node++;
	return gather(growth, index);
}

static struct sonde_error *gather_caller(struct growth *growth, uint32_t index)
{
	struct graph_member *member = &growth->graph->members.items[index];

	member->node = stack_table_parent(&growth->rows->stacks.table, member->node);
	return is_frame(growth, member->node) ? gather(growth, index) : NULL;
}

static struct sonde_error *gather_next_level(struct growth *growth, uint32_t first_member)
{
	for (uint32_t index = first_member, next; index; index = next) {
		next = growth->graph->members.items[index].next;
		TRY(growth->options->order == GRAPH_CALLER ? gather_callees(growth, index)
							   : gather_caller(growth, index));
	}
	return NULL;
}

/* Pending branches are a stack, so the one to show first goes last. */
static int compare_branches(const void *left, const void *right, void *context)
{
	const struct graph_branch *a = left, *b = right;
	const struct rows *rows = context;
	const struct profile_function *functions = rows->profile->functions.items;
	enum weight_kind kind = rows->options.weight;
	int order = COMPARE(weight_of(a->step.weight, kind), weight_of(b->step.weight, kind));

	if (!order)
		order = strcmp(functions[b->step.function].name, functions[a->step.function].name);
	return order ?: COMPARE(b->step.function, a->step.function) ?: COMPARE(b->step.frame, a->step.frame);
}

/* Drops the light siblings and sorts the rest. */
static void settle_siblings(struct growth *growth)
{
	struct call_graph *graph = growth->graph;
	size_t first = growth->first_sibling, end = first;

	for (size_t i = first; i < graph->pending.count; i++) {
		const struct graph_branch *branch = &graph->pending.items[i];

		*find_slot(growth, branch->step.frame) = 0;
		if (is_heavy_enough(growth, branch->step.weight))
			graph->pending.items[end++] = *branch;
	}
	graph->pending.count = end;
	if (end == first)
		return;
	qsort_r(&graph->pending.items[first], end - first, sizeof(struct graph_branch),
		compare_branches, (void *)growth->rows);
	graph->pending.items[first].step.is_last = true;
	graph->pending.items[end - 1].step.is_first = true;
}

/* Adds each leaf's weight to all the segments above it. Returns that of their group. */
static uint32_t mark_paths(const struct growth *growth, const struct report_row *row)
{
	const struct rows *rows = growth->rows;
	const struct tree_node *tree = rows->tree.nodes.items;
	uint32_t segment = 0;

	for (uint32_t site = row->first_site; site; site = rows->next_site.items[site]) {
		uint32_t end = segments_find(&rows->stacks, site);

		for (segment = end; tree[segment].parent; segment = tree[segment].parent)
			weight_add(&growth->graph->weight_of_segment.items[segment],
				   tree[end].self);
	}
	return segment;
}

static void unmark_paths(const struct growth *growth, const struct report_row *row)
{
	const struct rows *rows = growth->rows;
	struct profile_weight *weights = growth->graph->weight_of_segment.items;

	for (uint32_t site = row->first_site; site; site = rows->next_site.items[site])
		for (uint32_t segment = segments_find(&rows->stacks, site);
		     weights[segment].samples; segment = rows->tree.nodes.items[segment].parent)
			weights[segment] = (struct profile_weight){ 0 };
}

static struct sonde_error *gather_roots(struct growth *growth, const struct report_row *row)
{
	const struct rows *rows = growth->rows;

	if (growth->restricted) {
		TRY(vec_resize(&growth->graph->weight_of_segment, rows->tree.nodes.count));
		return gather_segments(growth, mark_paths(growth, row));
	}
	for (uint32_t site = row->first_site; site; site = rows->next_site.items[site])
		TRY(gather_node(growth, site, rows_site_weight(rows, site)));
	return NULL;
}

static struct sonde_error *begin_growth(const struct growth *growth)
{
	const struct profile *profile = growth->rows->profile;
	struct call_graph *graph = growth->graph;

	if (growth->options->key != GRAPH_BY_FUNCTION && !graph->place_of_frame.count)
		TRY(find_places(graph, profile, growth->options->key));
	TRY(vec_resize(&graph->members, 1));
	return vec_resize(&graph->branch_of_place,
			  graph->place_of_frame.count ?: profile->functions.count);
}

/* From the roots, which have been gathered. */
static struct sonde_error *grow(struct growth *growth)
{
	struct call_graph *graph = growth->graph;

	for (settle_siblings(growth); graph->pending.count; settle_siblings(growth)) {
		struct graph_branch branch = graph->pending.items[--graph->pending.count];

		TRY(vec_push(&graph->steps, branch.step));
		growth->first_sibling = graph->pending.count;
		growth->depth = branch.step.depth + 1;
		TRY(gather_next_level(growth, branch.first_member));
	}
	return NULL;
}

struct sonde_error *call_graph_fill(struct call_graph *graph, const struct rows *rows,
				    const struct report_row *row,
				    const struct graph_options *options)
{
	struct growth growth = { graph, rows, options };

	graph->steps.count = 0;
	if (options->order == GRAPH_NONE || !is_heavy_enough(&growth, row_weight(rows, row)))
		return NULL;
	growth.restricted = options->order == GRAPH_CALLER && rows->sites_are_leaves;
	TRY(begin_growth(&growth));
	TRY(gather_roots(&growth, row));
	TRY(grow(&growth));
	if (growth.restricted)
		unmark_paths(&growth, row);
	return NULL;
}

struct sonde_error *call_graph_fill_whole(struct call_graph *graph, const struct rows *rows,
					  double min_percent)
{
	const struct graph_options options = { GRAPH_CALLER, min_percent };
	struct growth growth = { graph, rows, &options };
	const struct tree_node *tree = rows->tree.nodes.items;

	graph->steps.count = 0;
	TRY(begin_growth(&growth));
	for (uint32_t group = tree[0].first_child; group; group = tree[group].next_sibling)
		TRY(gather_segments(&growth, group));
	return grow(&growth);
}

void call_graph_free(struct call_graph *graph)
{
	vec_free(&graph->steps);
	vec_free(&graph->members);
	vec_free(&graph->pending);
	vec_free(&graph->place_of_frame);
	vec_free(&graph->branch_of_place);
	vec_free(&graph->weight_of_segment);
}
