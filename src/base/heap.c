#include "base/heap.h"

#include <malloc.h>
#include <stdlib.h>

/* The shape of glibc's per-thread cache of freed blocks, on 64-bit machines. */
enum {
	CACHED_BLOCKS_PER_SIZE = 7,
	SMALLEST_CACHED_BYTES = 24,
	LARGEST_CACHED_BYTES = 1032,
	SIZE_STEP_BYTES = 16,
};

/* A block that has grown in place, past the largest size, is not cached again. */
static void evict_cached_blocks(size_t size_bytes)
{
	/* Or the compiler would drop the calls. */
	void *volatile blocks[CACHED_BLOCKS_PER_SIZE];

	for (int i = 0; i < CACHED_BLOCKS_PER_SIZE; i++)
		blocks[i] = malloc(size_bytes);
	for (int i = CACHED_BLOCKS_PER_SIZE - 1; i >= 0; i--) {
		blocks[i] = realloc(blocks[i], LARGEST_CACHED_BYTES + SIZE_STEP_BYTES) ?: blocks[i];
		free(blocks[i]);
	}
}

/* malloc_trim() leaves the cached blocks, which lie all over the heap and hold a page each. */
void heap_give_back(void)
{
	malloc_trim(0);
	for (size_t size = SMALLEST_CACHED_BYTES; size <= LARGEST_CACHED_BYTES;
	     size += SIZE_STEP_BYTES)
		evict_cached_blocks(size);
	malloc_trim(0);
}
