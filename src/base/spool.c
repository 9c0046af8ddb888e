#include "base/spool.h"

#include <errno.h>

#include "base/temporary.h"

struct spool_block {
	/* Null if they are in the file. */
	char *items;
	uint64_t offset;
};

static struct sonde_error *open_file(struct spool_file *file)
{
	TRY(temporary_open(&file->fd));
	file->is_open = true;
	return NULL;
}

static struct sonde_error *write_at(const struct spool_file *file, const char *bytes,
				    size_t size_bytes, uint64_t offset)
{
	for (size_t done = 0; done < size_bytes;) {
		ssize_t written = pwrite(file->fd, bytes + done, size_bytes - done, offset + done);

		if (written < 0)
			return error_os(errno, "cannot write " TEMPORARY_NAME);
		done += written;
	}
	return NULL;
}

static struct sonde_error *write_tail(struct spool_file *file, struct spool *spool,
				      uint64_t *offset)
{
	if (!file->is_open)
		TRY(open_file(file));
	if (spool->spare_offsets.count) {
		*offset = spool->spare_offsets.items[--spool->spare_offsets.count];
	} else {
		*offset = file->size_bytes;
		file->size_bytes += spool->tail.count;
	}
	return write_at(file, spool->tail.items, spool->tail.count, *offset);
}

static struct sonde_error *start_block(struct spool_file *file, struct spool *spool)
{
	size_t block_bytes = spool->tail.count;
	struct spool_block full = { 0 };

	TRY(vec_reserve(&spool->blocks, 1));
	if (spool->spare_memory_blocks) {
		spool->spare_memory_blocks--;
		full.items = TAKE(spool->tail).items;
	} else {
		TRY(write_tail(file, spool, &full.offset));
		spool->tail.count = 0;
	}
	spool->blocks.items[spool->blocks.count++] = full;
	return vec_reserve(&spool->tail, block_bytes);
}

struct sonde_error *spool_append_many(struct spool_file *file, struct spool *spool,
				      const void *items, size_t item_bytes, size_t count)
{
	for (const char *next = items; count;) {
		size_t taken = MIN(count, spool_block_rest(spool->count));

		if (unlikely(spool->tail.count == SPOOL_BLOCK_ITEMS * item_bytes))
			TRY(start_block(file, spool));
		TRY(vec_reserve(&spool->tail, taken * item_bytes));
		memcpy(spool->tail.items + spool->tail.count, next, taken * item_bytes);
		spool->tail.count += taken * item_bytes;
		spool->count += taken;
		next += taken * item_bytes;
		count -= taken;
	}
	return NULL;
}

FLATTEN struct sonde_error *spool_append(struct spool_file *file, struct spool *spool,
					 const void *item, size_t item_bytes)
{
	return spool_append_many(file, spool, item, item_bytes, 1);
}

struct sonde_error *spool_forget(struct spool *spool, uint64_t index)
{
	size_t end = MIN(index / SPOOL_BLOCK_ITEMS, spool->blocks.count);

	for (; spool->forgotten_blocks < end; spool->forgotten_blocks++) {
		struct spool_block *block = &spool->blocks.items[spool->forgotten_blocks];

		if (block->items)
			spool->spare_memory_blocks++;
		else
			TRY(vec_push(&spool->spare_offsets, block->offset));
		free(TAKE(block->items));
	}
	return NULL;
}

/* The items of the block with this number, or null if they are in the file. */
static char *items_in_memory(const struct spool *spool, size_t block)
{
	return block < spool->blocks.count ? spool->blocks.items[block].items : spool->tail.items;
}

struct sonde_error *spool_patch(struct spool_file *file, struct spool *spool, uint64_t index,
				size_t item_bytes, uint64_t value)
{
	size_t block = index / SPOOL_BLOCK_ITEMS, offset = index % SPOOL_BLOCK_ITEMS * item_bytes;
	char *items = items_in_memory(spool, block);

	if (!items)
		return write_at(file, (const char *)&value, sizeof(value),
				spool->blocks.items[block].offset + offset);
	memcpy(items + offset, &value, sizeof(value));
	return NULL;
}

static struct sonde_error *read_block(const struct spool_file *file, const struct spool *spool,
				      struct spool_reader *reader, size_t item_bytes)
{
	size_t block = reader->index / SPOOL_BLOCK_ITEMS,
	       size_bytes = SPOOL_BLOCK_ITEMS * item_bytes;

	if (!reader->block && !(reader->block = malloc(size_bytes)))
		return error_no_memory();

	ssize_t got = pread(file->fd, reader->block, size_bytes, spool->blocks.items[block].offset);
	if (got != (ssize_t)size_bytes)
		return error_os(got < 0 ? errno : EIO, "cannot read " TEMPORARY_NAME);
	reader->first = (uint64_t)block * SPOOL_BLOCK_ITEMS;
	reader->count = SPOOL_BLOCK_ITEMS;
	return NULL;
}

const void *spool_peek(const struct spool_file *file, const struct spool *spool,
		       struct spool_reader *reader, size_t item_bytes)
{
	size_t offset = reader->index % SPOOL_BLOCK_ITEMS * item_bytes;

	if (reader->index >= spool->count || reader->error)
		return NULL;

	const char *items = items_in_memory(spool, reader->index / SPOOL_BLOCK_ITEMS);
	if (items)
		return items + offset;
	if (reader->index - reader->first >= reader->count)
		reader->error = read_block(file, spool, reader, item_bytes);
	return reader->error ? NULL : reader->block + offset;
}

void spool_reader_free(struct spool_reader *reader)
{
	free(reader->block);
	sonde_error_free(reader->error);
}

void spool_free(struct spool *spool)
{
	vec_for_each (block, &spool->blocks)
		free(block->items);
	vec_free(&spool->blocks);
	vec_free(&spool->tail);
	vec_free(&spool->spare_offsets);
	*spool = (struct spool){ 0 };
}

void spool_file_close(struct spool_file *file)
{
	if (file->is_open)
		close(file->fd);
	file->is_open = false;
}
