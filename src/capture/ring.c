#include "capture/ring.h"

#include <errno.h>
#include <sys/mman.h>

struct sonde_error *ring_map(struct ring *ring, int event_fd, size_t size_bytes)
{
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	/* A writable mapping tells the kernel never to overwrite what has not been read. */
	uint8_t *pages = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
			      event_fd, 0);

	if (pages == MAP_FAILED)
		return error_os(errno, "cannot map a ring buffer of %zu KiB", size_bytes / 1024);
	*ring = (struct ring){
		.control = (void *)pages,
		.data = pages + page_bytes,
		.size_bytes = size_bytes,
	};
	return NULL;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, ring->data + ring->size_bytes - (uint8_t *)ring->control);
	*ring = (struct ring){ 0 };
}

void ring_begin(struct ring *ring)
{
	/* Pairs with the kernel's barrier between writing records and publishing the head. */
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

const struct perf_event_header *ring_next(struct ring *ring,
					  uint64_t scratch[RING_MAX_RECORD_BYTES / 8])
{
	/* Our reads of the previous record must be over before the kernel may reuse its bytes. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (ring->tail == ring->head)
		return NULL;

	/* Sizes are multiples of eight, so a header itself never wraps. */
	size_t offset = ring->tail & (ring->size_bytes - 1);
	const struct perf_event_header *record = (const void *)(ring->data + offset);
	size_t before_end = ring->size_bytes - offset;

	ring->tail += record->size;
	if (record->size <= before_end)
		return record;
	memcpy(scratch, record, before_end);
	memcpy((uint8_t *)scratch + before_end, ring->data, record->size - before_end);
	return (const void *)scratch;
}
