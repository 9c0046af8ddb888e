/*
 * Arrays that may outgrow memory. Each keeps its newest items in memory and the others in a
 * nameless file in $TMPDIR, which many share and which is made only when needed.
 */
#pragma once

#include "base/vec.h"

/* A zeroed one is ready. */
struct spool_file {
	int fd;
	bool is_open;
	uint64_t size_bytes;
};

enum {
	SPOOL_BLOCK_ITEMS = 2048
};

/* A zeroed one is empty and ready. Every call on it must give the same size of item. */
struct spool {
	uint64_t count;
	/* The owner may set this: how many more full blocks can stay in memory. */
	size_t spare_memory_blocks;

	VEC(struct spool_block) blocks;
	VEC(char) tail;
	size_t forgotten_blocks;
	/* Where forgotten blocks lay in the file. */
	u64_vec spare_offsets;
};

/* A zeroed one stands before the first item. */
struct spool_reader {
	/* Of the next item. The caller advances it. */
	uint64_t index;
	char *block;
	/* What @block holds. */
	uint64_t first, count;
	struct sonde_error *error;
};

MUST_CHECK struct sonde_error *spool_append(struct spool_file *file, struct spool *spool,
					    const void *item, size_t item_bytes);
MUST_CHECK struct sonde_error *spool_append_many(struct spool_file *file, struct spool *spool,
						 const void *items, size_t item_bytes,
						 size_t count);

/* No item before @index will be used again, so their room can be. The others keep their indexes. */
MUST_CHECK struct sonde_error *spool_forget(struct spool *spool, uint64_t index);

/* Overwrites the first 64 bits of item @index. */
MUST_CHECK struct sonde_error *spool_patch(struct spool_file *file, struct spool *spool,
					   uint64_t index, size_t item_bytes, uint64_t value);

/* The item at the reader's index, until the next call. Null at the end, or with an error set. */
const void *spool_peek(const struct spool_file *file, const struct spool *spool,
		       struct spool_reader *reader, size_t item_bytes);

/* How many items lie side by side from the one at @index on, if that many exist. */
static inline size_t spool_block_rest(uint64_t index)
{
	return SPOOL_BLOCK_ITEMS - index % SPOOL_BLOCK_ITEMS;
}

void spool_reader_free(struct spool_reader *reader);
void spool_free(struct spool *spool);
void spool_file_close(struct spool_file *file);
