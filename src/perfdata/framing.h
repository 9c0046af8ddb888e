/* Cutting bytes into records: bytes that are all there, or that arrive piece by piece. */
#pragma once

#include "perfdata/record.h"

/* The most that may follow one AUXTRACE or TRACING_DATA record. */
#define RECORD_MAX_PAYLOAD_BYTES (UINT64_C(1) << 30)

/* The most that perf gives a TRACING_DATA itself. simpleperf's are larger, and hold their data. */
#define TRACING_DATA_HEAD_BYTES 16

enum framing {
	FRAMING_WHOLE,
	FRAMING_INCOMPLETE,
	FRAMING_DAMAGED
};

/*
 * The size of an AUXTRACE or TRACING_DATA record with what follows it, or 0 if that is impossible.
 * It takes a copy, so that the caller's record can stay in registers.
 */
size_t framing_size_with_payload(struct record record);

/*
 * Each header's place depends on the one before, so the CPU cannot run ahead through a file by
 * itself. Small records are read through, and of a large one only the ends are.
 */
PREFETCHER void framing_prefetch(const struct record *record)
{
	enum {
		DISTANCE_BYTES = 2048,
		SMALL_BYTES = 1024
	};

	/* Copies of the stack all have one size, so the ends of the next few can be foreseen. */
	if (record->size_bytes > SMALL_BYTES) {
		for (size_t i = 1; i <= 3; i++) {
			__builtin_prefetch(record->bytes + i * record->size_bytes - 1);
			__builtin_prefetch(record->bytes + i * record->size_bytes +
					   CACHE_LINE_BYTES / 2);
		}
		return;
	}
	for (size_t i = 0; i < record->size_bytes; i += CACHE_LINE_BYTES)
		__builtin_prefetch(record->bytes + DISTANCE_BYTES + i);
}

/* Takes the next record off @data. Unless it is whole, @data stays as it was. */
static inline enum framing framing_next(struct cursor *data, struct record *record)
{
	struct perf_event_header header;

	record->swap = data->swap;
	record->bytes = data->next;
	record->offset = cursor_offset(data);
	if (unlikely(cursor_left(data) < sizeof(header)))
		return FRAMING_INCOMPLETE;
	memcpy(&header, data->next, sizeof(header));
	if (unlikely(data->swap))
		header = (struct perf_event_header){ bswap_32(header.type), bswap_16(header.misc),
						     bswap_16(header.size) };
	record->type = header.type;
	record->misc = header.misc;
	record->size_bytes = header.size;
	if (unlikely(record->size_bytes > cursor_left(data)))
		return FRAMING_INCOMPLETE;
	if (unlikely(record->size_bytes < sizeof(header)))
		return FRAMING_DAMAGED;
	if (unlikely(record->type == RECORD_AUXTRACE ||
		     (record->type == RECORD_TRACING_DATA &&
		      record->size_bytes <= TRACING_DATA_HEAD_BYTES))) {
		record->size_bytes = framing_size_with_payload(*record);
		if (!record->size_bytes)
			return FRAMING_DAMAGED;
		if (record->size_bytes > cursor_left(data))
			return FRAMING_INCOMPLETE;
	}
	data->next += record->size_bytes;
	framing_prefetch(record);
	return FRAMING_WHOLE;
}

/* The bytes of a stream that have arrived and are not yet taken. A zeroed window is ready. */
struct stream_window {
	VEC(uint8_t) bytes;
	size_t taken_bytes;
	/* Of bytes.items[0], in the stream. */
	uint64_t offset;
	bool swap;
};

/* Yields free space at the end, after which the caller adds what it wrote to bytes.count. */
MUST_CHECK struct sonde_error *stream_window_make_room(struct stream_window *window, void **room,
						       size_t *room_bytes);

/* As framing_next(). The record is valid until room is made. */
enum framing stream_window_next(struct stream_window *window, struct record *record);

static inline size_t stream_window_left(const struct stream_window *window)
{
	return window->bytes.count - window->taken_bytes;
}

void stream_window_free(struct stream_window *window);
