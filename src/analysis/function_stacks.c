#include "analysis/function_stacks.h"

#include "analysis/profile_keys.h"

/* Where a node of the profile went most recently, and below which command's node. */
struct placement {
	uint32_t command;
	uint32_t node;
};

struct builder {
	const struct profile *profile;
	struct function_stacks *stacks;
	struct index_map command_index;
	struct index_map node_index;
	VEC(struct placement) placed;
	u32_vec unplaced;
};

static void builder_free(struct builder *builder)
{
	index_map_free(&builder->command_index);
	index_map_free(&builder->node_index);
	vec_free(&builder->placed);
	vec_free(&builder->unplaced);
}

static struct sonde_error *descend(struct builder *builder, uint32_t label, uint32_t *node)
{
	struct function_node child = { *node, label };

	TRY_INDEX(index_map, &builder->node_index, pair_key(child.parent, label),
		  &builder->stacks->nodes, node, child);
	return NULL;
}

static struct sonde_error *place_entry(struct builder *builder, const struct profile_entry *entry)
{
	const struct profile *profile = builder->profile;
	const char *comm = profile->tasks.items[entry->task].comm;
	struct placement *placed = builder->placed.items;
	uint32_t index, command = 0, source = entry->node;

	TRY_INDEX(index_map, &builder->command_index, (uintptr_t)comm, &builder->stacks->commands,
		  &index, comm);
	TRY(descend(builder, profile->functions.count + index, &command));
	placed[0] = (struct placement){ command, command };
	for (; placed[source].command != command; source = profile->nodes.items[source].parent)
		TRY(vec_push(&builder->unplaced, source));

	uint32_t node = placed[source].node;
	while (builder->unplaced.count) {
		source = builder->unplaced.items[--builder->unplaced.count];
		TRY(descend(builder,
			    profile->frames.items[profile->nodes.items[source].frame].function,
			    &node));
		placed[source] = (struct placement){ command, node };
	}
	return vec_push(&builder->stacks->node_of_entry, node);
}

struct sonde_error *function_stacks_build(const struct profile *profile,
					  struct function_stacks *stacks)
{
	CLEANUP(builder_free) struct builder builder = { profile, stacks };

	TRY(vec_resize(&stacks->nodes, 1));
	TRY(vec_resize(&builder.placed, profile->nodes.count));
	vec_for_each (entry, &profile->entries)
		TRY(place_entry(&builder, entry));
	return NULL;
}

void function_stacks_free(struct function_stacks *stacks)
{
	vec_free(&stacks->nodes);
	vec_free(&stacks->commands);
	vec_free(&stacks->node_of_entry);
}
