#include "perfdata/framing.h"

/* Small enough to stay in the cache between filling and parsing. */
enum {
	WINDOW_STEP_BYTES = 256 << 10
};

size_t framing_size_with_payload(struct record record)
{
	struct cursor body = record_body(&record);
	uint64_t payload_bytes =
		record.type == RECORD_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body);

	if (body.failed || payload_bytes > RECORD_MAX_PAYLOAD_BYTES)
		return 0;
	return record.size_bytes +
	       (record.type == RECORD_AUXTRACE ? payload_bytes : ALIGN_UP(payload_bytes, 8));
}

struct sonde_error *stream_window_make_room(struct stream_window *window, void **room,
					    size_t *room_bytes)
{
	if (window->taken_bytes) {
		TRY(vec_splice(&window->bytes, 0, window->taken_bytes, NULL, 0));
		window->offset += TAKE(window->taken_bytes);
	}
	TRY(vec_reserve(&window->bytes, WINDOW_STEP_BYTES));
	*room = window->bytes.items + window->bytes.count;
	*room_bytes = window->bytes.capacity - window->bytes.count;
	return NULL;
}

enum framing stream_window_next(struct stream_window *window, struct record *record)
{
	struct cursor data = cursor_over(window->bytes.items, window->bytes.count);

	data.file_offset = window->offset;
	data.swap = window->swap;
	data.next += window->taken_bytes;

	enum framing framing = framing_next(&data, record);
	window->taken_bytes = data.next - data.start;
	return framing;
}

void stream_window_free(struct stream_window *window)
{
	vec_free(&window->bytes);
	*window = (struct stream_window){ 0 };
}
