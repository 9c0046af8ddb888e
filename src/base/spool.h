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

/* A zeroed one is empty and ready. Every call on it must give the same size of item. */
struct spool {
	uint64_t count;
	/* The file offset of each full block. */
	u64_vec blocks;
	VEC(char) tail;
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

/* Overwrites the first 64 bits of item @index. */
MUST_CHECK struct sonde_error *spool_patch(struct spool_file *file, struct spool *spool,
					   uint64_t index, size_t item_bytes, uint64_t value);

/* The item at the reader's index, until the next call. Null at the end, or with an error set. */
const void *spool_peek(const struct spool_file *file, const struct spool *spool,
		       struct spool_reader *reader, size_t item_bytes);

void spool_reader_free(struct spool_reader *reader);
void spool_free(struct spool *spool);
void spool_file_close(struct spool_file *file);
