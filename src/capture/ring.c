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
	ring->head = ring_written(ring);
}

/* Sizes are multiples of eight, so a header itself never wraps. */
static const struct perf_event_header *header_at(const struct ring *ring, uint64_t position)
{
	return (const void *)(ring->data + (position & (ring->size_bytes - 1)));
}

static const struct perf_event_header *take_record(const struct ring *ring, uint64_t *position,
						   size_t size_bytes, uint64_t *scratch)
{
	const struct perf_event_header *record = header_at(ring, *position);
	size_t before_end = ring->data + ring->size_bytes - (const uint8_t *)record;

	*position += size_bytes;
	if (size_bytes <= before_end)
		return record;
	memcpy(scratch, record, before_end);
	memcpy((uint8_t *)scratch + before_end, ring->data, size_bytes - before_end);
	return (const void *)scratch;
}

const struct perf_event_header *ring_next(struct ring *ring,
					  uint64_t scratch[RING_MAX_RECORD_BYTES / 8])
{
	/* Our reads of the previous record must be over before the kernel may reuse its bytes. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	if (ring->tail == ring->head)
		return NULL;
	return take_record(ring, &ring->tail, header_at(ring, ring->tail)->size, scratch);
}

const struct perf_event_header *ring_peek(const struct ring *ring, uint64_t *position,
					  uint64_t scratch[RING_MAX_RECORD_BYTES / 8])
{
	uint64_t head = ring_written(ring), behind_bytes = head - *position;
	struct perf_event_header header;
	const uint8_t *record = behind_bytes && behind_bytes <= ring->size_bytes / 2
					? ring_read_at(ring, *position, &header, scratch)
					: NULL;

	if (!record || header.size % sizeof(uint64_t) || header.size > behind_bytes) {
		*position = head;
		return NULL;
	}
	*position += header.size;
	return (const void *)record;
}

uint64_t ring_written(const struct ring *ring)
{
	/* Pairs with the kernel's barrier between writing records and publishing the head. */
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

uint64_t ring_released(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

const uint8_t *ring_read_at(const struct ring *ring, uint64_t position,
			    struct perf_event_header *header,
			    uint64_t scratch[RING_MAX_RECORD_BYTES / 8])
{
	*header = *(const volatile struct perf_event_header *)header_at(ring, position);
	if (header->size < sizeof(*header) || header->size > ring->size_bytes)
		return NULL;
	return (const uint8_t *)take_record(ring, &position, header->size, scratch);
}

bool ring_release(const struct ring *ring, uint64_t start, uint64_t end)
{
	__u64 expected = start;

	return __atomic_compare_exchange_n(&ring->control->data_tail, &expected, end, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}
