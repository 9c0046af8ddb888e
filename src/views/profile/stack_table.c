#include "views/profile/stack_table.h"

static struct sonde_error *make_room(struct stack_table *table, size_t extra)
{
	if (unlikely(!table->words.count))
		TRY(vec_resize(&table->words, 1));
	if (unlikely(extra > STACK_LINK - table->words.count))
		return error_new(SONDE_ERROR_LIMIT, "the stacks have more than 2^31 frames");
	return vec_reserve(&table->words, extra);
}

struct sonde_error *stack_table_turn(struct stack_table *table, uint32_t *node, uint32_t frame)
{
	u32_vec *words = &table->words;

	TRY(make_room(table, 2));
	if (*node + 1 < words->count) {
		struct index_map_entry *child;
		bool added;

		TRY(index_map_insert(&table->linked, pair_key(*node, frame), &child, &added));
		if (!added) {
			*node = child->value;
			return NULL;
		}
		words->items[words->count++] = STACK_LINK | *node;
		child->value = words->count;
	}
	*node = words->count;
	words->items[words->count++] = frame;
	return NULL;
}

struct sonde_error *stack_table_add(struct stack_table *table, uint32_t *node,
				    const uint32_t *frames, size_t count)
{
	u32_vec *words = &table->words;

	while (count && *node + 1 != words->count)
		TRY(stack_table_descend(table, node, frames[--count]));
	/* The last node has no children, so all the rest is new. */
	TRY(make_room(table, count));
	for (size_t i = 0; i < count; i++)
		words->items[words->count + i] = frames[count - 1 - i];
	words->count += count;
	*node += count;
	return NULL;
}

struct sonde_error *stack_table_list(const struct stack_table *table, uint32_t leaf,
				     u32_vec *frames)
{
	const uint32_t *words = table->words.items;

	while (leaf) {
		uint32_t first = leaf;

		while (first > 1 && !(words[first - 1] & STACK_LINK))
			first--;
		TRY(vec_reserve(frames, leaf - first + 1));
		for (uint32_t i = 0; i <= leaf - first; i++)
			frames->items[frames->count + i] = words[leaf - i];
		frames->count += leaf - first + 1;
		leaf = stack_table_parent(table, first);
	}
	return NULL;
}

void stack_table_seal(struct stack_table *table)
{
	index_map_free(&table->linked);
}

void stack_table_free(struct stack_table *table)
{
	vec_free(&table->words);
	index_map_free(&table->linked);
}
