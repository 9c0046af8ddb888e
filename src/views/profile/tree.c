#include "views/profile/tree.h"

/* Items sorted into numbered buckets. Each is stored plus one, so that 0 ends a list. */
struct buckets {
	u32_vec first;
	u32_vec next;
};

static void buckets_free(struct buckets *buckets)
{
	vec_free(&buckets->first);
	vec_free(&buckets->next);
}

static struct sonde_error *buckets_init(struct buckets *buckets, size_t count, size_t item_count)
{
	TRY(vec_resize(&buckets->first, count));
	return vec_resize(&buckets->next, item_count);
}

static void buckets_add(struct buckets *buckets, uint32_t bucket, uint32_t item)
{
	buckets->next.items[item] = buckets->first.items[bucket];
	buckets->first.items[bucket] = item + 1;
}

struct sonde_error *tree_add_node(struct tree *tree, uint32_t label, uint32_t *node)
{
	struct tree_node child = { .parent = *node, .label = label };

	if (tree->nodes.count == UINT32_MAX)
		return error_new(SONDE_ERROR_LIMIT, "the call tree has more than 2^32 nodes");
	*node = tree->nodes.count;
	return vec_push(&tree->nodes, child);
}

struct tree_builder {
	struct tree *tree;
	const struct stack_table *stacks;
	/* Where each of their nodes went most recently. */
	u32_vec placed;
	u32_vec unplaced;
};

static void tree_builder_free(struct tree_builder *builder)
{
	vec_free(&builder->placed);
	vec_free(&builder->unplaced);
}

/* @group is the latest. It climbs only as far as the earlier stacks of that have not been. */
static struct sonde_error *add_stack(struct tree_builder *builder, uint32_t group,
				     const struct profile_entry *entry)
{
	uint32_t *placed = builder->placed.items, source = entry->node, node;

	placed[0] = group;
	for (; placed[source] < group; source = stack_table_parent(builder->stacks, source))
		TRY(vec_push(&builder->unplaced, source));
	for (node = placed[source]; builder->unplaced.count; placed[source] = node) {
		source = builder->unplaced.items[--builder->unplaced.count];
		TRY(tree_add_node(builder->tree, stack_table_frame(builder->stacks, source),
				  &node));
	}
	weight_add(&builder->tree->nodes.items[node].self, entry->weight);
	return NULL;
}

static struct sonde_error *add_groups(const struct profile *profile, uint32_t event,
				      const u32_vec *group_of_entry, size_t group_count,
				      struct tree *tree)
{
	CLEANUP(tree_builder_free) struct tree_builder builder = { tree, &profile->stacks };
	CLEANUP(buckets_free) struct buckets groups = { 0 };

	TRY(vec_resize(&builder.placed, stack_table_limit(builder.stacks)));
	TRY(buckets_init(&groups, group_count, profile->entries.count));
	for (size_t i = profile->entries.count; i--;)
		if (profile->entries.items[i].event == event)
			buckets_add(&groups, group_of_entry->items[i], i);

	for (size_t label = 0; label < group_count; label++) {
		uint32_t group = 0;

		if (!groups.first.items[label])
			continue;
		TRY(tree_add_node(tree, label, &group));
		for (uint32_t i = groups.first.items[label]; i; i = groups.next.items[i - 1])
			TRY(add_stack(&builder, group, &profile->entries.items[i - 1]));
	}
	return NULL;
}

static void sum_totals(struct tree *tree)
{
	struct tree_node *nodes = tree->nodes.items;

	for (size_t i = tree->nodes.count - 1; i > 0; i--) {
		weight_add(&nodes[i].total, nodes[i].self);
		weight_add(&nodes[nodes[i].parent].total, nodes[i].total);
	}
}

/* Putting each node in front of its siblings, highest label first, sorts every list at once. */
static struct sonde_error *link_children(struct tree *tree, size_t label_count)
{
	CLEANUP(buckets_free) struct buckets labels = { 0 };
	struct tree_node *nodes = tree->nodes.items;

	TRY(buckets_init(&labels, label_count, tree->nodes.count));
	for (size_t i = 1; i < tree->nodes.count; i++)
		buckets_add(&labels, nodes[i].label, i);
	for (size_t label = label_count; label--;) {
		for (uint32_t i = labels.first.items[label]; i; i = labels.next.items[i - 1]) {
			struct tree_node *parent = &nodes[nodes[i - 1].parent];

			nodes[i - 1].next_sibling = parent->first_child;
			parent->first_child = i - 1;
		}
	}
	return NULL;
}

struct sonde_error *tree_finish(struct tree *tree, size_t label_count)
{
	sum_totals(tree);
	return link_children(tree, label_count);
}

struct sonde_error *tree_build(const struct profile *profile, uint32_t event,
			       const u32_vec *group_of_entry, size_t group_count, struct tree *tree)
{
	TRY(vec_resize(&tree->nodes, 1));
	TRY(add_groups(profile, event, group_of_entry, group_count, tree));
	return tree_finish(tree, MAX(group_count, profile->frames.count));
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->nodes);
}
