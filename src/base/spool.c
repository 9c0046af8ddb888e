#include "base/spool.h"

#include <errno.h>

#include "base/temporary.h"

enum {
	BLOCK_ITEMS = 2048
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

struct sonde_error *spool_append(struct spool_file *file, struct spool *spool, const void *item,
				 size_t item_bytes)
{
	if (unlikely(spool->tail.count == BLOCK_ITEMS * item_bytes)) {
		if (!file->is_open)
			TRY(open_file(file));
		TRY(write_at(file, spool->tail.items, spool->tail.count, file->size_bytes));
		TRY(vec_push(&spool->blocks, file->size_bytes));
		file->size_bytes += spool->tail.count;
		spool->tail.count = 0;
	}
	TRY(vec_reserve(&spool->tail, item_bytes));
	memcpy(spool->tail.items + spool->tail.count, item, item_bytes);
	spool->tail.count += item_bytes;
	spool->count++;
	return NULL;
}

struct sonde_error *spool_patch(struct spool_file *file, struct spool *spool, uint64_t index,
				size_t item_bytes, uint64_t value)
{
	size_t offset = index % BLOCK_ITEMS * item_bytes;

	if (index / BLOCK_ITEMS < spool->blocks.count)
		return write_at(file, (const char *)&value, sizeof(value),
				spool->blocks.items[index / BLOCK_ITEMS] + offset);
	memcpy(spool->tail.items + offset, &value, sizeof(value));
	return NULL;
}

static struct sonde_error *read_block(const struct spool_file *file, const struct spool *spool,
				      struct spool_reader *reader, size_t item_bytes)
{
	size_t block = reader->index / BLOCK_ITEMS, size_bytes = BLOCK_ITEMS * item_bytes;

	if (!reader->block && !(reader->block = malloc(size_bytes)))
		return error_no_memory();

	ssize_t got = pread(file->fd, reader->block, size_bytes, spool->blocks.items[block]);
	if (got != (ssize_t)size_bytes)
		return error_os(got < 0 ? errno : EIO, "cannot read " TEMPORARY_NAME);
	reader->first = (uint64_t)block * BLOCK_ITEMS;
	reader->count = BLOCK_ITEMS;
	return NULL;
}

const void *spool_peek(const struct spool_file *file, const struct spool *spool,
		       struct spool_reader *reader, size_t item_bytes)
{
	size_t offset = reader->index % BLOCK_ITEMS * item_bytes;

	if (reader->index >= spool->count || reader->error)
		return NULL;
	if (reader->index / BLOCK_ITEMS == spool->blocks.count)
		return spool->tail.items + offset;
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
	vec_free(&spool->blocks);
	vec_free(&spool->tail);
	spool->count = 0;
}

void spool_file_close(struct spool_file *file)
{
	if (file->is_open)
		close(file->fd);
	file->is_open = false;
}
