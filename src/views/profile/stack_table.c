#include "views/profile/stack_table.h"

enum {
	/* Room is made for this many frames at once. */
	LONGEST_CLIMB = 64
};

static inline struct sonde_error *make_room(struct stack_table *table, size_t extra)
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

/* Appends frames from @node up as far as they lie side by side, and moves @node above those. */
static inline struct sonde_error *climb(const uint32_t *words, uint32_t *node, u32_vec *frames)
{
	TRY(vec_reserve(frames, LONGEST_CLIMB));

	uint32_t at = *node, limit = at - MIN(at, (uint32_t)LONGEST_CLIMB);
	uint32_t *next = frames->items + frames->count;

	do
		*next++ = words[at--];
	while (at > limit && !(words[at] & STACK_LINK));
	frames->count = next - frames->items;
	*node = words[at] & STACK_LINK ? words[at] & ~STACK_LINK : at;
	return NULL;
}

struct sonde_error *stack_table_list(const struct stack_table *table, uint32_t leaf,
				     u32_vec *frames)
{
	while (leaf)
		TRY(climb(table->words.items, &leaf, frames));
	return NULL;
}

struct sonde_error *stack_table_list_group(const struct stack_table *table,
					   struct stack_group *group)
{
	const uint32_t *words = table->words.items;
	struct climber {
		uint32_t node;
		u32_vec *frames;
	} climbers[STACK_GROUP_SIZE];
	size_t count = 0;

	for (size_t i = 0; i < group->count; i++) {
		group->frames[i].count = 0;
		if (!group->leaves[i])
			continue;
		climbers[count++] = (struct climber){ group->leaves[i], &group->frames[i] };
		__builtin_prefetch(&words[group->leaves[i]]);
	}
	while (count) {
		const struct climber *end = climbers + TAKE(count);

		for (struct climber *climber = climbers; climber < end; climber++) {
			TRY(climb(words, &climber->node, climber->frames));
			__builtin_prefetch(&words[climber->node]);
			if (climber->node)
				climbers[count++] = *climber;
		}
	}
	return NULL;
}

void stack_group_free(struct stack_group *group)
{
	for (size_t i = 0; i < STACK_GROUP_SIZE; i++)
		vec_free(&group->frames[i]);
	vec_free(&group->spare);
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
