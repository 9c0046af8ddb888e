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
