#include "views/profile/stack_batch.h"

#include "base/parallel.h"

enum {
	/* What one thread takes at a time. */
	CHUNK_STACKS = 512,
	/* How far ahead a look-up is readied. */
	PREFETCH_STACKS = 16,
};

/* A stack as a node of the table, and the frames below that. */
struct stack_rest {
	uint32_t node;
	uint32_t first_frame, frame_count;
};

struct stack_chunk {
	u32_vec frames;
	struct stack_rest rests[CHUNK_STACKS];
};

/* A stack on its way down the table. */
struct descent {
	uint32_t *node;
	/* Those that it has yet to pass. */
	u32_vec *frames;
};

static void follow_words(const struct stack_table *table, struct descent descent)
{
	const uint32_t *frames = descent.frames->items;
	size_t left = descent.frames->count;
	uint32_t node = *descent.node;

	for (; left && stack_table_goes_on(table, node, frames[left - 1]); left--)
		node++;
	if (left)
		index_map_prefetch(&table->linked, pair_key(node, frames[left - 1]));
	*descent.node = node;
	descent.frames->count = left;
}

static bool follow_link(const struct stack_table *table, struct descent descent)
{
	if (!descent.frames->count)
		return false;

	const uint32_t *child =
		index_map_find(&table->linked, pair_key(*descent.node, *vec_last(descent.frames)));

	if (!child)
		return false;
	*descent.node = *child;
	descent.frames->count--;
	__builtin_prefetch(&table->words.items[*child]);
	return true;
}

/* Takes the stacks as far down as the table has them, and leaves them the frames that it lacks. */
static void follow(const struct stack_table *table, struct stack_group *group,
		   struct stack_rest *rests)
{
	struct descent moving[STACK_GROUP_SIZE];
	size_t count = group->count;

	for (size_t i = 0; i < count; i++) {
		rests[i].node = 0;
		moving[i] = (struct descent){ &rests[i].node, &group->frames[i] };
	}
	while (count) {
		size_t kept = 0;

		for (size_t i = 0; i < count; i++)
			follow_words(table, moving[i]);
		for (size_t i = 0; i < count; i++)
			if (follow_link(table, moving[i]))
				moving[kept++] = moving[i];
		count = kept;
	}
}

static struct sonde_error *prepare_chunk(void *context, size_t index, unsigned int worker UNUSED)
{
	const struct stack_batch *batch = context;
	struct stack_chunk *chunk = &batch->chunks.items[index];
	size_t first = index * CHUNK_STACKS, count = MIN(batch->count - first, CHUNK_STACKS);
	CLEANUP(stack_group_free) struct stack_group group = { 0 };

	chunk->frames.count = 0;
	for (size_t done = 0; done < count; done += group.count) {
		struct stack_rest *rests = &chunk->rests[done];

		group.count = MIN(count - done, STACK_GROUP_SIZE);
		TRY(batch->spell(batch->context, batch->first + first + done, &group));
		follow(batch->table, &group, rests);
		for (size_t i = 0; i < group.count; i++) {
			rests[i].first_frame = chunk->frames.count;
			rests[i].frame_count = group.frames[i].count;
			TRY(vec_append(&chunk->frames, group.frames[i].items,
				       rests[i].frame_count));
		}
	}
	return NULL;
}

struct sonde_error *stack_batch_prepare(struct stack_batch *batch, size_t first, size_t count)
{
	size_t chunks = ALIGN_UP(count, CHUNK_STACKS) / CHUNK_STACKS;
	/* A thread takes about as long to start as a chunk does. */
	unsigned int jobs = MAX(MIN(parallel_jobs(batch->jobs), chunks / 2), 1U);

	batch->first = first;
	batch->count = count;
	TRY(vec_resize(&batch->chunks, MAX(chunks, batch->chunks.count)));
	return parallel_for(chunks, jobs, prepare_chunk, batch);
}

/* Another core may have written the frames, so those have to be fetched first. */
PREFETCHER void prefetch_rests(const struct stack_batch *batch, size_t place)
{
	size_t far = MIN(place + 2 * PREFETCH_STACKS, batch->count - 1);
	size_t near = MIN(place + PREFETCH_STACKS, batch->count - 1);
	const struct stack_chunk *chunk = &batch->chunks.items[far / CHUNK_STACKS];
	const struct stack_rest *rest = &chunk->rests[far % CHUNK_STACKS];

	if (rest->frame_count) {
		__builtin_prefetch(&chunk->frames.items[rest->first_frame]);
		__builtin_prefetch(&chunk->frames.items[rest->first_frame + rest->frame_count - 1]);
	}
	chunk = &batch->chunks.items[near / CHUNK_STACKS];
	rest = &chunk->rests[near % CHUNK_STACKS];
	if (rest->node && rest->frame_count) {
		uint32_t frame = chunk->frames.items[rest->first_frame + rest->frame_count - 1];

		__builtin_prefetch(&batch->table->words.items[rest->node + 1]);
		index_map_prefetch(&batch->table->linked, pair_key(rest->node, frame));
	}
}

struct sonde_error *stack_batch_add(struct stack_batch *batch, size_t index, uint32_t *leaf)
{
	size_t place = index - batch->first;
	const struct stack_chunk *chunk = &batch->chunks.items[place / CHUNK_STACKS];
	const struct stack_rest *rest = &chunk->rests[place % CHUNK_STACKS];

	prefetch_rests(batch, place);
	*leaf = rest->node;
	if (!rest->frame_count)
		return NULL;
	return stack_table_add(batch->table, leaf, &chunk->frames.items[rest->first_frame],
			       rest->frame_count);
}

void stack_batch_free(struct stack_batch *batch)
{
	vec_for_each (chunk, &batch->chunks)
		vec_free(&chunk->frames);
	vec_free(&batch->chunks);
}
