#include "views/report/call_graph.h"

/* A node of the tree that a step stands for. Member 0 is unused, so that 0 ends a list. */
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
	const struct tree_node *nodes;
	/* Only the stacks that end in the row count, and weight_of_node holds their weights. */
	bool restricted;
	/* The siblings being gathered are the pending branches from this one on. */
	size_t first_sibling;
	uint32_t depth;
};

static bool is_frame(const struct growth *growth, uint32_t node)
{
	return growth->nodes[node].parent != 0;
}

static bool is_heavy_enough(const struct growth *growth, struct profile_weight weight)
{
	return weight_percent(weight, growth->rows->total, growth->rows->options.weight) >=
	       growth->options->min_percent;
}

/* Links a member into the sibling that stands for its function. */
static struct sonde_error *gather(struct growth *growth, uint32_t index)
{
	struct call_graph *graph = growth->graph;
	struct graph_member *member = &graph->members.items[index];
	const struct profile_frame *frame =
		&growth->rows->profile->frames.items[growth->nodes[member->node].label];
	uint32_t *slot = &graph->branch_of_function.items[frame->function];

	if (!*slot) {
		struct graph_step step = { frame->function, growth->depth, .inlined = true };

		TRY(vec_push(&graph->pending, (struct graph_branch){ step }));
		*slot = graph->pending.count;
	}

	struct graph_branch *branch = &graph->pending.items[*slot - 1];
	weight_add(&branch->step.weight, member->weight);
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

static struct sonde_error *gather_children(struct growth *growth, uint32_t parent)
{
	const struct tree_node *nodes = growth->nodes;

	for (uint32_t node = nodes[parent].first_child; node; node = nodes[node].next_sibling) {
		struct profile_weight weight = growth->restricted
						       ? growth->graph->weight_of_node.items[node]
						       : nodes[node].total;

		if (weight.samples)
			TRY(gather_node(growth, node, weight));
	}
	return NULL;
}

static struct sonde_error *gather_next_level(struct growth *growth, uint32_t first_member)
{
	for (uint32_t index = first_member, next; index; index = next) {
		struct graph_member *member = &growth->graph->members.items[index];

		next = member->next;
		if (growth->options->order == GRAPH_CALLER) {
			TRY(gather_children(growth, member->node));
			continue;
		}
		member->node = growth->nodes[member->node].parent;
		if (is_frame(growth, member->node))
			TRY(gather(growth, index));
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
	return order ?: COMPARE(b->step.function, a->step.function);
}

/* Drops the light siblings and sorts the rest. */
static void settle_siblings(struct growth *growth)
{
	struct call_graph *graph = growth->graph;
	size_t first = growth->first_sibling, end = first;

	for (size_t i = first; i < graph->pending.count; i++) {
		const struct graph_branch *branch = &graph->pending.items[i];

		graph->branch_of_function.items[branch->step.function] = 0;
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

/* Adds each leaf's weight to all the frames above it. Returns the node of their group. */
static uint32_t mark_paths(const struct growth *growth, const struct row *row)
{
	uint32_t node = 0;

	for (uint32_t site = row->first_site; site; site = growth->rows->next_site.items[site])
		for (node = site; is_frame(growth, node); node = growth->nodes[node].parent)
			weight_add(&growth->graph->weight_of_node.items[node],
				   growth->nodes[site].self);
	return node;
}

static void unmark_paths(const struct growth *growth, const struct row *row)
{
	struct profile_weight *weights = growth->graph->weight_of_node.items;

	for (uint32_t site = row->first_site; site; site = growth->rows->next_site.items[site])
		for (uint32_t node = site; weights[node].samples; node = growth->nodes[node].parent)
			weights[node] = (struct profile_weight){ 0 };
}

static struct sonde_error *gather_roots(struct growth *growth, const struct row *row)
{
	const struct rows *rows = growth->rows;

	if (growth->restricted) {
		TRY(vec_resize(&growth->graph->weight_of_node, rows->tree.nodes.count));
		return gather_children(growth, mark_paths(growth, row));
	}
	for (uint32_t site = row->first_site; site; site = rows->next_site.items[site]) {
		const struct tree_node *node = &growth->nodes[site];

		TRY(gather_node(growth, site, rows->sites_are_leaves ? node->self : node->total));
	}
	return NULL;
}

struct sonde_error *call_graph_fill(struct call_graph *graph, const struct rows *rows,
				    const struct row *row, const struct graph_options *options)
{
	struct growth growth = { graph, rows, options, rows->tree.nodes.items };

	graph->steps.count = 0;
	if (options->order == GRAPH_NONE || !is_heavy_enough(&growth, row_weight(rows, row)))
		return NULL;
	growth.restricted = options->order == GRAPH_CALLER && rows->sites_are_leaves;
	TRY(vec_resize(&graph->members, 1));
	TRY(vec_resize(&graph->branch_of_function, rows->profile->functions.count));

	TRY(gather_roots(&growth, row));
	for (settle_siblings(&growth); graph->pending.count; settle_siblings(&growth)) {
		struct graph_branch branch = graph->pending.items[--graph->pending.count];

		TRY(vec_push(&graph->steps, branch.step));
		growth.first_sibling = graph->pending.count;
		growth.depth = branch.step.depth + 1;
		TRY(gather_next_level(&growth, branch.first_member));
	}
	if (growth.restricted)
		unmark_paths(&growth, row);
	return NULL;
}

void call_graph_free(struct call_graph *graph)
{
	vec_free(&graph->steps);
	vec_free(&graph->members);
	vec_free(&graph->pending);
	vec_free(&graph->branch_of_function);
	vec_free(&graph->weight_of_node);
}
