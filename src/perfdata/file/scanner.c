#include "perfdata/file/scanner.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum {
	TAKE_LIMIT_BYTES = 2 << 20
};

void scanner_release(struct scanner *scanner, const uint8_t *end)
{
	if (!scanner->released)
		return;

	size_t size_bytes = end - scanner->released;

	perfdata_input_release(scanner->input, scanner->released, size_bytes);
	scanner->released = end;
	scanner->released_bytes += size_bytes;
	notes_progress(scanner->notes, "reading", scanner->released_bytes,
		       scanner->input->total_bytes);
}

/* Says why the current file or stream yields no more, unless it simply ended. */
static void explain_end(struct scanner *scanner, enum framing framing, size_t left_bytes,
			uint64_t offset)
{
	const struct perfdata_input *input = scanner->input;
	size_t inflated_bytes = stream_window_left(&scanner->inflater.output);

	if (framing == FRAMING_DAMAGED)
		perfdata_input_warn_partial(
			input, scanner->notes,
			"the record at offset %" PRIu64
			" is damaged (its size is impossible), so reading stopped there",
			offset);
	else if (left_bytes)
		perfdata_input_warn_partial(input, scanner->notes,
					    "it ends inside the record at offset %" PRIu64, offset);
	else if (inflated_bytes)
		perfdata_input_warn_partial(
			input, scanner->notes,
			"its compressed data ends inside a record, at offset %" PRIu64, offset);
	scanner->met_damage |= framing == FRAMING_DAMAGED || left_bytes || inflated_bytes;
	inflater_free(&scanner->inflater);
}

static void next_from_files(struct scanner *scanner, struct record *record)
{
	enum framing framing;

	while (unlikely((framing = framing_next(&scanner->unread, record)) != FRAMING_WHOLE)) {
		explain_end(scanner, framing, cursor_left(&scanner->unread), record->offset);
		scanner_release(scanner, scanner->unread.next);
		if (scanner->next_file == scanner->input->files.count) {
			record->bytes = NULL;
			return;
		}
		scanner->unread = scanner->input->files.items[scanner->next_file++].records;
		scanner->released = scanner->unread.next;
	}
	scanner_release_in_steps(scanner, scanner->unread.next);
}

static struct sonde_error *next_from_stream(struct scanner *scanner, struct record *record)
{
	struct stream_window *stream = &scanner->stream;
	enum framing framing;

	while ((framing = stream_window_next(stream, record)) == FRAMING_INCOMPLETE) {
		void *room;
		size_t room_bytes;

		TRY(stream_window_make_room(stream, &room, &room_bytes));
		notes_progress(scanner->notes, "reading", stream->offset, 0);
		ssize_t got = TEMP_FAILURE_RETRY(read(scanner->input->fd, room, room_bytes));
		if (got < 0)
			return error_os(errno, "cannot read %s", scanner->input->name);
		if (got == 0)
			break;
		stream->bytes.count += got;
	}
	if (framing != FRAMING_WHOLE) {
		explain_end(scanner, framing, stream_window_left(stream), record->offset);
		record->bytes = NULL;
	}
	return NULL;
}

static struct sonde_error *next_inflated(struct scanner *scanner, struct record *record)
{
	for (;;) {
		if (scanner->is_inflating) {
			TRY(inflater_next(&scanner->inflater, record));
			if (record->bytes)
				return NULL;
			scanner->is_inflating = false;
		}
		if (perfdata_input_is_stream(scanner->input))
			TRY(next_from_stream(scanner, record));
		else
			next_from_files(scanner, record);
		if (!record->bytes || !record_is_compressed(record))
			return NULL;
		scanner->met_compressed = true;
		if (!scanner->skips_compressed) {
			scanner->is_inflating = true;
			TRY(inflater_feed(&scanner->inflater, record));
		}
	}
}

/* Damage inside the compressed stream ends it: nothing after can be decoded. */
static struct sonde_error *stop_at_damage(struct scanner *scanner, struct sonde_error *error,
					  struct record *record)
{
	if (sonde_error_code(error) != SONDE_ERROR_FORMAT)
		return error;
	perfdata_input_warn_partial(scanner->input, scanner->notes, "%s",
				    sonde_error_message(error));
	sonde_error_free(error);
	scanner->met_damage = true;
	record->bytes = NULL;
	return NULL;
}

struct sonde_error *scanner_next(struct scanner *scanner, struct record *record)
{
	if (unlikely(scanner->has_ended)) {
		record->bytes = NULL;
		return NULL;
	}

	struct sonde_error *error = next_inflated(scanner, record);

	if (unlikely(error))
		TRY(stop_at_damage(scanner, error, record));
	if (unlikely(!record->bytes)) {
		scanner->has_ended = true;
		notes_progress(scanner->notes, NULL, 0, 0);
	}
	return NULL;
}

FLATTEN bool scanner_take_plain(struct scanner *scanner, size_t most, struct cursor *records)
{
	struct cursor unread = scanner->unread;
	size_t size_bytes = 0;
	bool is_plain = scanner_is_in_file(scanner);
	struct record record;

	for (size_t count = 0; is_plain && count < most && size_bytes < TAKE_LIMIT_BYTES; count++) {
		is_plain =
			framing_next(&unread, &record) == FRAMING_WHOLE && record_is_plain(&record);
		if (is_plain)
			size_bytes += record.size_bytes;
	}
	*records = cursor_split(&scanner->unread, size_bytes);
	return is_plain;
}

bool scanner_is_starved(const struct scanner *scanner)
{
	return perfdata_input_is_stream(scanner->input) && !scanner->is_inflating &&
	       !stream_window_left(&scanner->stream) &&
	       poll(&(struct pollfd){ scanner->input->fd, POLLIN }, 1, 0) <= 0;
}

struct scanner scanner_over(const struct perfdata_input *input, struct notes *notes)
{
	return (struct scanner){
		.input = input,
		.notes = notes,
		.unread = cursor_over(NULL, 0),
		.stream = { .offset = PERFDATA_PIPE_HEADER_BYTES, .swap = input->stream_swaps },
	};
}

void scanner_rewind(struct scanner *scanner)
{
	inflater_free(&scanner->inflater);
	scanner->unread = cursor_over(NULL, 0);
	scanner->released = NULL;
	scanner->next_file = scanner->released_bytes = 0;
	scanner->is_inflating = scanner->has_ended = false;
}

void scanner_free(struct scanner *scanner)
{
	stream_window_free(&scanner->stream);
	inflater_free(&scanner->inflater);
}
