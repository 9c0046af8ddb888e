#include "views/profile/segments.h"

#include "views/profile/stack_batch.h"

void stack_source_free(struct stack_source *source)
{
	vec_free(&source->label_of_frame);
	vec_free(&source->head_of_entry);
}

struct sonde_error *stack_source_list(const struct stack_source *source, struct stack_group *group)
{
	const uint32_t *label_of_frame = source->label_of_frame.items;

	TRY(stack_table_list_group(&source->profile->stacks, group));
	for (size_t i = 0; i < group->count; i++)
		vec_for_each (frame, &group->frames[i])
			*frame = label_of_frame[*frame];
	return NULL;
}

static struct sonde_error *spell(const void *context, size_t first, struct stack_group *group)
{
	const struct stack_source *source = context;
	const struct profile_entry *entries = &source->profile->entries.items[first];

	for (size_t i = 0; i < group->count; i++)
		group->leaves[i] = stack_source_counts(source, &entries[i]) ? entries[i].node : 0;
	TRY(stack_source_list(source, group));
	for (size_t i = 0; i < group->count; i++)
		if (group->leaves[i] && source->head_of_entry.count)
			TRY(vec_push(&group->frames[i], source->head_of_entry.items[first + i]));
	return NULL;
}

static struct sonde_error *add_source(struct stack_table *table, const struct stack_source *source,
				      u32_vec *leaves)
{
	CLEANUP(stack_batch_free)
	struct stack_batch batch = { table, source->profile->jobs, spell, source };

	TRY(vec_resize(leaves, source->profile->entries.count));
	for (size_t i = 0; i < leaves->count; i++) {
		if (i % STACK_BATCH_SIZE == 0)
			TRY(stack_batch_prepare(&batch, i,
						MIN(leaves->count - i, STACK_BATCH_SIZE)));
		TRY(stack_batch_add(&batch, i, &leaves->items[i]));
	}
	return NULL;
}

/* A set of nodes is one of these for every 64, which makes it quick to number its members. */
struct node_block {
	uint64_t members;
	/* In all earlier blocks. */
	uint32_t earlier;
};

static void add_member(node_set *set, uint32_t node)
{
	set->items[node / 64].members |= UINT64_C(1) << node % 64;
}

/* Returns how many there are. */
static size_t number_members(node_set *set)
{
	size_t count = 0;

	vec_for_each (block, set) {
		block->earlier = count;
		count += __builtin_popcountll(block->members);
	}
	return count;
}

/* Segments lie in the table in their own order, so this counts those that end before @node. */
uint32_t segments_find(const struct segments *segments, uint32_t node)
{
	const struct node_block *block = &segments->lasts.items[node / 64];

	return block->earlier +
	       __builtin_popcountll(block->members & ((UINT64_C(1) << node % 64) - 1));
}

/* There must be one from @node on. */
static uint32_t find_member(const node_set *set, uint32_t node)
{
	while (!(set->items[node / 64].members >> node % 64))
		node += 64 - node % 64;
	return node + __builtin_ctzll(set->items[node / 64].members >> node % 64);
}

static struct sonde_error *find_lasts(struct segments *segments, bool has_heads)
{
	const struct stack_table *table = &segments->table;
	node_set *lasts = &segments->lasts;

	TRY(vec_resize(lasts, stack_table_limit(table) / 64 + 1));
	add_member(lasts, 0);
	if (has_heads && stack_table_next(table, 0))
		add_member(lasts, stack_table_next(table, 0));
	map_for_each (child, &table->linked) {
		uint32_t parent = child->key >> 32;

		add_member(lasts, has_heads && !parent ? child->value : parent);
	}
	vec_for_each (leaves, &segments->ends)
		vec_for_each (leaf, leaves)
			add_member(lasts, *leaf);
	return NULL;
}

struct sonde_error *segments_build(const struct stack_source *sources, size_t count,
				   struct segments *segments)
{
	struct stack_table *table = &segments->table;

	TRY(vec_resize(&segments->ends, count));
	for (size_t i = 0; i < count; i++)
		TRY(add_source(table, &sources[i], &segments->ends.items[i]));
	TRY(find_lasts(segments, sources->head_of_entry.count));
	stack_table_seal(table);

	TRY(vec_resize(&segments->list, number_members(&segments->lasts)));
	for (size_t i = 1; i < segments->list.count; i++) {
		uint32_t first = stack_table_next(table, segments->list.items[i - 1].last);

		segments->list.items[i] =
			(struct segment){ segments_find(segments, stack_table_parent(table, first)),
					  first, find_member(&segments->lasts, first) };
	}
	vec_for_each (ends, &segments->ends)
		vec_for_each (end, ends)
			*end = segments_find(segments, *end);
	return NULL;
}

void segments_free(struct segments *segments)
{
	stack_table_free(&segments->table);
	vec_free(&segments->list);
	vec_for_each (ends, &segments->ends)
		vec_free(ends);
	vec_free(&segments->ends);
	vec_free(&segments->lasts);
}
