#include "views/profile/tree.h"

#include "base/index.h"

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

struct tree_placement {
	/* Plus one, so that a zeroed placement is below no root. */
	uint32_t root;
	uint32_t node;
};

void tree_builder_switch(struct tree_builder *builder, const struct profile *profile,
			 const uint32_t *label_of_frame)
{
	builder->profile = profile;
	builder->label_of_frame = label_of_frame;
	vec_free(&builder->placed);
}

void tree_builder_free(struct tree_builder *builder)
{
	vec_free(&builder->placed);
	vec_free(&builder->unplaced);
	index_map_free(&builder->children);
}

static struct sonde_error *add_node(struct tree *tree, uint32_t label, uint32_t *node)
{
	struct tree_node child = { .parent = *node, .label = label };

	if (tree->nodes.count == UINT32_MAX)
		return error_new(SONDE_ERROR_LIMIT, "the call tree has more than 2^32 nodes");
	*node = tree->nodes.count;
	return vec_push(&tree->nodes, child);
}

struct sonde_error *tree_descend(struct tree_builder *builder, uint32_t label, uint32_t *node)
{
	struct index_map_entry *child;
	bool added;

	TRY(index_map_insert(&builder->children, pair_key(*node, label), &child, &added));
	if (added) {
		TRY(add_node(builder->tree, label, node));
		child->value = *node;
	}
	*node = child->value;
	return NULL;
}

/* Climbs only as far as the earlier stacks below this root have not been. */
struct sonde_error *tree_add_stack(struct tree_builder *builder, uint32_t leaf, uint32_t *node)
{
	const struct profile_node *sources = builder->profile->nodes.items;
	uint32_t root = *node + 1, source = leaf;

	if (!builder->placed.count)
		TRY(vec_resize(&builder->placed, builder->profile->nodes.count));

	struct tree_placement *placed = builder->placed.items;

	placed[0] = (struct tree_placement){ root, *node };
	for (; placed[source].root != root; source = sources[source].parent)
		TRY(vec_push(&builder->unplaced, source));
	for (*node = placed[source].node; builder->unplaced.count;) {
		source = builder->unplaced.items[--builder->unplaced.count];

		uint32_t frame = sources[source].frame;

		/* In the profile, siblings already differ in their frames. */
		TRY(builder->label_of_frame
			    ? tree_descend(builder, builder->label_of_frame[frame], node)
			    : add_node(builder->tree, frame, node));
		placed[source] = (struct tree_placement){ root, *node };
	}
	return NULL;
}

static struct sonde_error *add_groups(const struct profile *profile, uint32_t event,
				      const struct tree_labels *labels, struct tree *tree)
{
	CLEANUP(tree_builder_free)
	struct tree_builder builder = { tree, profile, labels->of_frame };
	CLEANUP(buckets_free) struct buckets groups = { 0 };

	TRY(buckets_init(&groups, labels->count, profile->entries.count));
	for (size_t i = profile->entries.count; i--;)
		if (profile->entries.items[i].event == event)
			buckets_add(&groups, labels->of_entry[i], i);

	for (size_t label = 0; label < labels->count; label++) {
		uint32_t group = 0;

		if (!groups.first.items[label])
			continue;
		TRY(add_node(tree, label, &group));
		index_map_free(&builder.children);
		for (uint32_t i = groups.first.items[label]; i; i = groups.next.items[i - 1]) {
			const struct profile_entry *entry = &profile->entries.items[i - 1];
			uint32_t node = group;

			TRY(tree_add_stack(&builder, entry->node, &node));
			weight_add(&tree->nodes.items[node].self, entry->weight);
		}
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
			       const struct tree_labels *labels, struct tree *tree)
{
	TRY(vec_resize(&tree->nodes, 1));
	TRY(add_groups(profile, event, labels, tree));
	return tree_finish(tree, labels->count);
}

void tree_free(struct tree *tree)
{
	vec_free(&tree->nodes);
}

/* The name of a function or, numbered after the functions, of a task. */
struct spelling {
	const char *text;
	uint32_t owner;
};

static int compare_spellings(const void *left, const void *right)
{
	const struct spelling *a = left, *b = right;

	return strcmp(a->text, b->text) ?: COMPARE(a->owner, b->owner);
}

/* Yields the names of all functions and then of all tasks, one after the other. */
static struct sonde_error *spell_names(const struct profile *profile, text_replacement *replace,
				       char **storage)
{
	size_t size_bytes;
	CLEANUP(fclosep) FILE *stream = open_memstream(storage, &size_bytes);

	if (!stream)
		return error_no_memory();
	vec_for_each (function, &profile->functions) {
		text_write_replacing(stream, function->name, replace);
		putc('\0', stream);
	}
	vec_for_each (task, &profile->tasks) {
		text_write_replacing(stream, task->comm, replace);
		putc('\0', stream);
	}
	return ferror(stream) || fclose(TAKE(stream)) ? error_no_memory() : NULL;
}

static struct sonde_error *label_names(const struct profile *profile, struct named_tree *tree,
				       u32_vec *label_of_owner)
{
	CLEANUP(vec_free) VEC(struct spelling) spellings = { 0 };
	size_t count = profile->functions.count + profile->tasks.count;

	for (const char *text = tree->storage; spellings.count < count; text += strlen(text) + 1)
		TRY(vec_push(&spellings, (struct spelling){ text, spellings.count }));
	vec_sort(&spellings, compare_spellings);

	TRY(vec_resize(label_of_owner, count));
	vec_for_each (spelling, &spellings) {
		struct tree_name name = { spelling->text };

		if (spelling->owner < profile->functions.count)
			name.function = &profile->functions.items[spelling->owner];
		if (!tree->names.count || strcmp(vec_last(&tree->names)->text, name.text) != 0)
			TRY(vec_push(&tree->names, name));
		label_of_owner->items[spelling->owner] = tree->names.count - 1;
	}
	return NULL;
}

struct sonde_error *named_tree_build(const struct profile *profile, uint32_t event,
				     text_replacement *replace, struct named_tree *tree)
{
	CLEANUP(vec_free) u32_vec of_owner = { 0 };
	CLEANUP(vec_free) u32_vec of_entry = { 0 };
	CLEANUP(vec_free) u32_vec of_frame = { 0 };

	TRY(spell_names(profile, replace, &tree->storage));
	TRY(label_names(profile, tree, &of_owner));
	vec_for_each (entry, &profile->entries)
		TRY(vec_push(&of_entry, of_owner.items[profile->functions.count + entry->task]));
	vec_for_each (frame, &profile->frames)
		TRY(vec_push(&of_frame, of_owner.items[frame->function]));

	struct tree_labels labels = { of_entry.items, of_frame.items, tree->names.count };
	return tree_build(profile, event, &labels, &tree->tree);
}

void named_tree_free(struct named_tree *tree)
{
	tree_free(&tree->tree);
	vec_free(&tree->names);
	free(TAKE(tree->storage));
}
