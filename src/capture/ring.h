/* The ring buffer through which the kernel hands over an event's records. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* A record states its size in 16 bits. */
enum {
	RING_MAX_RECORD_BYTES = 1 << 16
};

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	/* A power of two. */
	size_t size_bytes;
	/* Positions in the endless stream: what was read, and where the current pass ends. */
	uint64_t tail;
	uint64_t head;
};

/* Fails with EPERM when @size_bytes is more than the user may lock. */
MUST_CHECK struct sonde_error *ring_map(struct ring *ring, int event_fd, size_t size_bytes);

/* Accepts a zeroed ring. */
void ring_unmap(struct ring *ring);

/* Starts a pass over the records that are there now. Later ones wait for the next pass. */
void ring_begin(struct ring *ring);

/*
 * The next record of the pass, or null. It stays valid until the next call, which gives its space
 * back to the kernel. One that wraps around the ring's end is put together in @scratch.
 */
const struct perf_event_header *ring_next(struct ring *ring,
					  uint64_t scratch[RING_MAX_RECORD_BYTES / 8]);

/*
 * For a second reader, which keeps its own *@position and frees no space. If it falls far behind it
 * misses records, and if it is held up while it uses one, that may be overwritten.
 */
const struct perf_event_header *ring_peek(const struct ring *ring, uint64_t *position,
					  uint64_t scratch[RING_MAX_RECORD_BYTES / 8]);

/* For readers that race: where the kernel has got to, and up to where the space is its own again.
 */
uint64_t ring_written(const struct ring *ring);
uint64_t ring_released(const struct ring *ring);

/*
 * The bytes of the record at @position, or null if what is there is none. They, and @header, are
 * right only if that position has still not been released once they have been used.
 */
const uint8_t *ring_read_at(const struct ring *ring, uint64_t position,
			    struct perf_event_header *header,
			    uint64_t scratch[RING_MAX_RECORD_BYTES / 8]);

/* Gives the space up to @end back to the kernel. False if another reader has got past @start. */
bool ring_release(const struct ring *ring, uint64_t start, uint64_t end);
