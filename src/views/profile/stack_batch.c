#include "views/profile/stack_batch.h"

#include "base/parallel.h"

enum {
	/* What one thread takes at a time. */
	CHUNK_STACKS = 512,
	/* The table is too large for the caches, and this many look-ups can wait side by side. */
	SIDE_BY_SIDE = 32,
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

static uint32_t next_frame(const struct stack_chunk *chunk, const struct stack_rest *rest)
{
	return chunk->frames.items[rest->first_frame + rest->frame_count - 1];
}

static uint64_t next_link(const struct stack_chunk *chunk, const struct stack_rest *rest)
{
	return pair_key(rest->node, next_frame(chunk, rest));
}

static void follow_words(const struct stack_table *table, const struct stack_chunk *chunk,
			 struct stack_rest *rest)
{
	struct stack_rest at = *rest;

	for (; at.frame_count && stack_table_goes_on(table, at.node, next_frame(chunk, &at));
	     at.frame_count--)
		at.node++;
	if (at.frame_count)
		index_map_prefetch(&table->linked, next_link(chunk, &at));
	*rest = at;
}

static bool follow_link(const struct stack_table *table, const struct stack_chunk *chunk,
			struct stack_rest *rest)
{
	const uint32_t *child =
		rest->frame_count ? index_map_find(&table->linked, next_link(chunk, rest)) : NULL;

	if (!child)
		return false;
	rest->node = *child;
	rest->frame_count--;
	__builtin_prefetch(&table->words.items[*child]);
	return true;
}

/* Takes @count stacks as far down as the table has them. */
static void follow(const struct stack_table *table, struct stack_chunk *chunk, size_t first,
		   size_t count)
{
	struct stack_rest *moving[SIDE_BY_SIDE];

	for (size_t i = 0; i < count; i++)
		moving[i] = &chunk->rests[first + i];
	while (count) {
		size_t kept = 0;

		for (size_t i = 0; i < count; i++)
			follow_words(table, chunk, moving[i]);
		for (size_t i = 0; i < count; i++)
			if (follow_link(table, chunk, moving[i]))
				moving[kept++] = moving[i];
		count = kept;
	}
}

static struct sonde_error *prepare_chunk(void *context, size_t index, unsigned int worker UNUSED)
{
	const struct stack_batch *batch = context;
	struct stack_chunk *chunk = &batch->chunks.items[index];
	size_t first = index * CHUNK_STACKS, count = MIN(batch->count - first, CHUNK_STACKS);

	chunk->frames.count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t start = chunk->frames.count;

		TRY(batch->spell(batch->context, batch->first + first + i, &chunk->frames));
		chunk->rests[i] = (struct stack_rest){ 0, start, chunk->frames.count - start };
	}
	for (size_t i = 0; i < count; i += SIDE_BY_SIDE)
		follow(batch->table, chunk, i, MIN(count - i, SIDE_BY_SIDE));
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

struct sonde_error *stack_batch_add(struct stack_batch *batch, size_t index, uint32_t *leaf)
{
	size_t place = index - batch->first,
	       ahead = MIN(place + SIDE_BY_SIDE / 2, batch->count - 1);
	const struct stack_chunk *chunk = &batch->chunks.items[ahead / CHUNK_STACKS];
	const struct stack_rest *rest = &chunk->rests[ahead % CHUNK_STACKS];

	if (rest->node && rest->frame_count) {
		__builtin_prefetch(&batch->table->words.items[rest->node]);
		index_map_prefetch(&batch->table->linked, next_link(chunk, rest));
	}
	chunk = &batch->chunks.items[place / CHUNK_STACKS];
	rest = &chunk->rests[place % CHUNK_STACKS];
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
