#include "os/snapshot.h"

#include <errno.h>
#include <limits.h>

enum {
	/* To fetch a block in vain this often costs about as much as a system call for it. */
	MAX_AGE = 6,
	MAX_BLOCKS = 1 << 16,
};

void snapshot_free(struct snapshot *snapshot)
{
	vec_free(&snapshot->blocks);
	vec_free(&snapshot->pieces);
	vec_free(&snapshot->bytes);
	index_map_free(&snapshot->added);
}

static struct sonde_error *plan_pieces(struct snapshot *snapshot, const snapshot_forecast *forecast)
{
	uint64_t end = 0;

	TRY(vec_reserve(&snapshot->pieces, forecast->count));
	TRY(vec_reserve(&snapshot->blocks, forecast->count));
	TRY(vec_reserve(&snapshot->bytes, forecast->count * SNAPSHOT_BLOCK_BYTES));
	vec_for_each (block, forecast) {
		if (end && block->address == end)
			vec_last(&snapshot->pieces)->iov_len += SNAPSHOT_BLOCK_BYTES;
		else if (snapshot->pieces.count == IOV_MAX)
			break;
		else
			snapshot->pieces.items[snapshot->pieces.count++] =
				(struct iovec){ (void *)(uintptr_t)block->address,
						SNAPSHOT_BLOCK_BYTES };
		snapshot->blocks.items[snapshot->blocks.count++] =
			(struct snapshot_block){ block->address, block->age + 1 };
		end = block->address + SNAPSHOT_BLOCK_BYTES;
	}
	return NULL;
}

void snapshot_begin(struct snapshot *snapshot, pid_t pid, const snapshot_forecast *forecast)
{
	size_t got_bytes = 0;

	snapshot->memory = (struct memory){ pid };
	snapshot->blocks.count = snapshot->pieces.count = snapshot->bytes.count = 0;
	if (snapshot->added.count)
		index_map_free(&snapshot->added);
	/* A block that has been unmapped since ends the read, and the rest is read on demand. */
	if (!error_discard(plan_pieces(snapshot, forecast)) && snapshot->blocks.count)
		got_bytes = memory_read_pieces(&(struct memory){ pid }, snapshot->pieces.items,
					       snapshot->pieces.count, snapshot->bytes.items,
					       snapshot->blocks.count * SNAPSHOT_BLOCK_BYTES);
	snapshot->forecast_count = snapshot->blocks.count = got_bytes / SNAPSHOT_BLOCK_BYTES;
	snapshot->bytes.count = snapshot->blocks.count * SNAPSHOT_BLOCK_BYTES;
}

static int compare_blocks(const void *a, const void *b)
{
	return COMPARE(((const struct snapshot_block *)a)->address,
		       ((const struct snapshot_block *)b)->address);
}

void snapshot_end(const struct snapshot *snapshot, snapshot_forecast *forecast)
{
	forecast->count = 0;
	if (error_discard(vec_reserve(forecast, snapshot->blocks.count)))
		return;
	vec_for_each (block, &snapshot->blocks)
		if (block->age <= MAX_AGE)
			forecast->items[forecast->count++] = *block;
	if (snapshot->added.count)
		vec_sort(forecast, compare_blocks);
}

static struct sonde_error *make_room(struct snapshot *snapshot, uint64_t address)
{
	TRY(vec_reserve(&snapshot->blocks, 1));
	TRY(vec_reserve(&snapshot->bytes, SNAPSHOT_BLOCK_BYTES));
	return index_map_set(&snapshot->added, address, snapshot->blocks.count);
}

/* Null after a failure. */
static const uint8_t *find_block(struct snapshot *snapshot, uint64_t address)
{
	uint16_t *recent =
		&snapshot->recent[address / SNAPSHOT_BLOCK_BYTES % ARRAY_SIZE(snapshot->recent)];
	size_t index = *recent;

	if (likely(index < snapshot->blocks.count &&
		   snapshot->blocks.items[index].address == address)) {
		snapshot->blocks.items[index].age = 0;
		return snapshot->bytes.items + index * SNAPSHOT_BLOCK_BYTES;
	}
	index = PARTITION_POINT(i, snapshot->forecast_count,
				snapshot->blocks.items[i].address < address);
	if (index == snapshot->forecast_count || snapshot->blocks.items[index].address != address) {
		const uint32_t *added = index_map_find(&snapshot->added, address);

		index = added ? *added : snapshot->blocks.count;
	}
	if (index == snapshot->blocks.count) {
		if (index == MAX_BLOCKS || error_discard(make_room(snapshot, address)))
			snapshot->memory.errnum = ENOMEM;
		else
			memory_read(&snapshot->memory, address,
				    snapshot->bytes.items + snapshot->bytes.count,
				    SNAPSHOT_BLOCK_BYTES);
		if (snapshot->memory.errnum) {
			index_map_remove(&snapshot->added, address);
			return NULL;
		}
		snapshot->blocks.count++;
		snapshot->bytes.count += SNAPSHOT_BLOCK_BYTES;
	}
	*recent = index;
	snapshot->blocks.items[index] = (struct snapshot_block){ address };
	return snapshot->bytes.items + index * SNAPSHOT_BLOCK_BYTES;
}

void snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t size_bytes)
{
	for (size_t done = 0, part; done < size_bytes; done += part) {
		size_t offset = (address + done) % SNAPSHOT_BLOCK_BYTES;
		const uint8_t *block = snapshot->memory.errnum
					       ? NULL
					       : find_block(snapshot, address + done - offset);

		if (!block) {
			memset(bytes, 0, size_bytes);
			return;
		}
		part = MIN(size_bytes - done, SNAPSHOT_BLOCK_BYTES - offset);
		memcpy((uint8_t *)bytes + done, block + offset, part);
	}
}
