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

struct sonde_error *tree_of_segments(const struct stack_source *source, size_t label_count,
				     struct segments *segments, struct tree *tree)
{
	TRY(segments_build(source, 1, segments));
	TRY(vec_resize(&tree->nodes, segments->list.count));

	struct tree_node *nodes = tree->nodes.items;
	const u32_vec *ends = segments->ends.items;

	for (size_t i = 1; i < segments->list.count; i++) {
		nodes[i].parent = segments->list.items[i].parent;
		nodes[i].label = *segment_labels(segments, &segments->list.items[i]);
	}
	for (size_t i = 0; i < ends->count; i++)
		if (ends->items[i])
			weight_add(&nodes[ends->items[i]].self,
				   source->profile->entries.items[i].weight);
	return tree_finish(tree, label_count);
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->nodes);
}
