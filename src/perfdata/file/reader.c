#include "perfdata/file/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/mapped_file.h"
#include "base/parallel.h"
#include "base/temporary.h"
#include "perfdata/deferred.h"
#include "perfdata/file/features.h"
#include "perfdata/file/header.h"
#include "perfdata/file/inflater.h"
#include "perfdata/file/writer.h"
#include "perfdata/siblings.h"

enum {
	RELEASE_STEP_BYTES = 8 << 20,
	TAKE_LIMIT_BYTES = 2 << 20,
};

/* One file's records. Only a folder has more than one. */
struct part {
	struct mapped_file file;
	struct cursor records;
};

struct reader {
	const char *name;
	struct notes *notes;
	struct meta meta;
	uint64_t modified_ns;

	VEC(struct part) parts;
	size_t next_part;
	struct cursor unread;
	/* The pages before this have been given back. */
	const uint8_t *released;
	uint64_t released_bytes;
	uint64_t total_bytes;

	/* Used when there are no parts. */
	int stream_fd;
	struct window stream;

	struct inflater inflater;
	bool inflating;
	bool compressed;
	/* Some event defers its call chains. The joiner is made when it is first needed. */
	bool joins_chains;
	struct chain_joiner *joiner;

	/* The meta is complete up to this many records, however often they are read again. */
	uint64_t absorbed_count;
	/* Where the last of those ends in the file. */
	uint64_t absorbed_end;
	uint64_t read_count;
	bool has_all_facts;
	bool partial;
	bool stopped;
};

static struct sonde_error *add_part(struct reader *reader, int fd, struct part **part)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_os(errno, "cannot examine it");
	TRY(vec_push(&reader->parts, (struct part){ 0 }));
	*part = vec_last(&reader->parts);
	TRY(mapped_file_open(&(*part)->file, fd, status.st_size, "it"));
	(*part)->records = cursor_over((*part)->file.bytes, (*part)->file.size_bytes);
	reader->total_bytes += status.st_size;
	return NULL;
}

static struct sonde_error *add_numbered_parts(struct reader *reader, int folder_fd, bool swap)
{
	for (unsigned int number = 0;; number++) {
		char name[32];
		struct part *part;

		snprintf(name, sizeof(name), "data.%u", number);
		CLEANUP(closep) int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
		if (fd < 0)
			return errno == ENOENT ? NULL : error_os(errno, "cannot open %s", name);
		TRY(add_part(reader, fd, &part));
		part->records.swap = swap;
	}
}

PRINTF_LIKE(2, 3) static void mark_partial(struct reader *reader, const char *format, ...)
{
	char cause[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	notes_warn(reader->notes, "%s is partial: %s", reader->name, cause);
	reader->partial = true;
}

/* @folder_fd is -1 unless the user named a folder. */
static struct sonde_error *open_file(struct reader *reader, int fd, int folder_fd)
{
	struct header_kind kind;
	struct header_layout layout;
	struct part *part;

	TRY(add_part(reader, fd, &part));
	TRY(header_identify(part->records, &kind));
	part->records.swap = kind.swap;
	if (kind.pipe_mode) {
		cursor_bytes(&part->records, PERFDATA_PIPE_HEADER_BYTES);
		return NULL;
	}

	TRY(header_read(part->records, &reader->meta, reader->notes, &layout));
	part->records = layout.data;
	if (layout.unfinished)
		mark_partial(reader,
			     "its recorder did not finish it (the data size at offset %zu is 0)",
			     offsetof(struct perfdata_header, data.size));
	if (layout.cut_short)
		mark_partial(reader, "it ends at offset %zu, before the size that it states",
			     part->file.size_bytes);
	if (layout.has_more_files && folder_fd < 0)
		return error_new(
			SONDE_ERROR_FORMAT,
			"it is one file of a recording that is a folder\nname the folder instead");
	return folder_fd < 0 ? NULL : add_numbered_parts(reader, folder_fd, kind.swap);
}

static struct sonde_error *open_folder(struct reader *reader, int folder_fd)
{
	CLEANUP(closep) int fd = openat(folder_fd, "data", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(
			errno,
			"not a recording: it is a folder, and its file 'data' does not open");
	return open_file(reader, fd, folder_fd);
}

/* File mode keeps what describes the records after them, so all of a pipe must be held first. */
static struct sonde_error *spool_stream(struct reader *reader, const void *start,
					size_t start_bytes)
{
	CLEANUP(closep) int copy = -1;
	void *room;
	size_t room_bytes, got;

	TRY(temporary_open(&copy));
	TRY(fd_write_fully(copy, start, start_bytes, TEMPORARY_NAME));
	TRY(window_make_room(&reader->stream, &room, &room_bytes));
	do {
		TRY(fd_read_fully(reader->stream_fd, room, room_bytes, &got, "it"));
		TRY(fd_write_fully(copy, room, got, TEMPORARY_NAME));
	} while (got == room_bytes);
	close(reader->stream_fd);
	reader->stream_fd = take_fd(&copy);
	return open_file(reader, reader->stream_fd, -1);
}

static struct sonde_error *open_stream(struct reader *reader)
{
	uint8_t start[PERFDATA_PIPE_HEADER_BYTES];
	struct header_kind kind;
	size_t got;

	if (isatty(reader->stream_fd))
		return error_new(SONDE_ERROR_FORMAT, "not a recording: it is a terminal");
	TRY(fd_read_fully(reader->stream_fd, start, sizeof(start), &got, "it"));
	TRY(header_identify(cursor_over(start, got), &kind));
	if (!kind.pipe_mode)
		return spool_stream(reader, start, got);
	reader->stream.offset = got;
	reader->stream.swap = kind.swap;
	return NULL;
}

static struct sonde_error *open_any(struct reader *reader)
{
	struct stat status;

	if (fstat(reader->stream_fd, &status) < 0)
		return error_os(errno, "cannot examine it");
	reader->modified_ns =
		(uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec;
	if (S_ISDIR(status.st_mode))
		return open_folder(reader, reader->stream_fd);
	return S_ISREG(status.st_mode) ? open_file(reader, reader->stream_fd, -1)
				       : open_stream(reader);
}

struct sonde_error *reader_open_fd(int fd, const char *name, struct notes *notes,
				   struct reader **result)
{
	CLEANUP(reader_closep) struct reader *reader = calloc_apart(sizeof(*reader));

	if (!reader) {
		close(fd);
		return error_no_memory();
	}
	reader->stream_fd = fd;
	reader->notes = notes;
	reader->unread = cursor_over(NULL, 0);
	reader->name = arena_strdup(&reader->meta.arena, name);
	if (!reader->name)
		return error_no_memory();
	TRY_WRAP(open_any(reader), "%s", name);
	vec_for_each (event, &reader->meta.events)
		reader->joins_chains |= attr_defers_chains(&event->attr);
	*result = TAKE(reader);
	return NULL;
}

struct sonde_error *reader_open_empty(const char *name, struct reader **result, struct meta **meta)
{
	CLEANUP(reader_closep) struct reader *reader = calloc_apart(sizeof(*reader));

	if (!reader)
		return error_no_memory();
	*reader = (struct reader){ .stream_fd = -1, .stopped = true };
	reader->name = arena_strdup(&reader->meta.arena, name);
	if (!reader->name)
		return error_no_memory();
	*meta = &reader->meta;
	*result = TAKE(reader);
	return NULL;
}

struct sonde_error *reader_open_again(const struct reader *reader, struct reader **again)
{
	int fd = fcntl(reader->stream_fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? error_os(errno, "cannot read %s again", reader->name)
		      : reader_open_fd(fd, reader->name, NULL, again);
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	vec_for_each (part, &reader->parts)
		mapped_file_close(&part->file);
	vec_free(&reader->parts);
	closep(&reader->stream_fd);
	window_free(&reader->stream);
	inflater_free(&reader->inflater);
	chain_joiner_freep(&reader->joiner);
	meta_free(&reader->meta);
	free(reader);
}

void reader_release(const struct reader *reader, const void *bytes, size_t size_bytes)
{
	vec_for_each (part, &reader->parts)
		mapped_file_release(&part->file, bytes, size_bytes);
}

static void release_read_pages(struct reader *reader, const uint8_t *end)
{
	if (!reader->released)
		return;

	size_t size = end - reader->released;
	reader_release(reader, reader->released, size);
	reader->released = end;
	reader->released_bytes += size;
	notes_progress(reader->notes, "reading", reader->released_bytes, reader->total_bytes);
}

static inline void release_in_steps(struct reader *reader, const uint8_t *end)
{
	if (unlikely(end - reader->released > RELEASE_STEP_BYTES))
		release_read_pages(reader, end);
}

/* Says why the current file or stream yields no more, unless it simply ended. */
static void explain_end(struct reader *reader, enum framing framing, size_t left_bytes,
			uint64_t offset)
{
	if (framing == FRAMING_DAMAGED)
		mark_partial(reader,
			     "the record at offset %" PRIu64
			     " is damaged (its size is impossible), so reading stopped there",
			     offset);
	else if (left_bytes)
		mark_partial(reader, "it ends inside the record at offset %" PRIu64, offset);
	else if (window_left(&reader->inflater.output))
		mark_partial(reader, "its compressed data ends inside a record, at offset %" PRIu64,
			     offset);
	inflater_free(&reader->inflater);
}

static void next_from_files(struct reader *reader, struct record *record)
{
	enum framing framing;

	while (unlikely((framing = framing_next(&reader->unread, record)) != FRAMING_WHOLE)) {
		explain_end(reader, framing, cursor_left(&reader->unread), record->offset);
		release_read_pages(reader, reader->unread.next);
		if (reader->next_part == reader->parts.count) {
			record->bytes = NULL;
			return;
		}
		reader->unread = reader->parts.items[reader->next_part++].records;
		reader->released = reader->unread.next;
	}
	release_in_steps(reader, reader->unread.next);
}

static struct sonde_error *next_from_stream(struct reader *reader, struct record *record)
{
	struct window *stream = &reader->stream;
	enum framing framing;

	while ((framing = window_next(stream, record)) == FRAMING_INCOMPLETE) {
		void *room;
		size_t room_bytes;

		TRY(window_make_room(stream, &room, &room_bytes));
		notes_progress(reader->notes, "reading", stream->offset, 0);
		ssize_t got = TEMP_FAILURE_RETRY(read(reader->stream_fd, room, room_bytes));
		if (got < 0)
			return error_os(errno, "cannot read %s", reader->name);
		if (got == 0)
			break;
		stream->bytes.count += got;
	}
	if (framing != FRAMING_WHOLE) {
		explain_end(reader, framing, window_left(stream), record->offset);
		record->bytes = NULL;
	}
	return NULL;
}

/* Damage inside the compressed stream ends it: nothing after can be decoded. */
static struct sonde_error *stop_at_damage(struct reader *reader, struct sonde_error *error,
					  struct record *record)
{
	if (sonde_error_code(error) != SONDE_ERROR_FORMAT)
		return error;
	mark_partial(reader, "%s", sonde_error_message(error));
	sonde_error_free(error);
	record->bytes = NULL;
	return NULL;
}

static struct sonde_error *next_record(struct reader *reader, struct record *record)
{
	for (;;) {
		if (unlikely(reader->inflating)) {
			TRY(inflater_next(&reader->inflater, record));
			if (record->bytes)
				return NULL;
			reader->inflating = false;
		}
		if (likely(reader->parts.count))
			next_from_files(reader, record);
		else
			TRY(next_from_stream(reader, record));
		if (likely(!record->bytes || !record_is_compressed(record)))
			return NULL;
		reader->inflating = reader->compressed = true;
		TRY(inflater_feed(&reader->inflater, record));
	}
}

static struct sonde_error *absorb(struct reader *reader, const struct record *record)
{
	reader->absorbed_count = reader->read_count;
	if (record->type == RECORD_EVENT_TYPE && reader->has_all_facts)
		return NULL;

	struct sonde_error *error = features_read_record(&reader->meta, record);

	reader->absorbed_end = record->offset + record->size_bytes;
	if (error && record->type == RECORD_ATTR)
		return error_wrap(error, "%s", reader->name);
	if (record->type == RECORD_ATTR)
		reader->joins_chains |= attr_defers_chains(&vec_last(&reader->meta.events)->attr);
	notes_demote(reader->notes, error);
	return NULL;
}

static struct sonde_error *next_as_written(struct reader *reader, struct record *record)
{
	if (unlikely(reader->stopped)) {
		record->bytes = NULL;
		return NULL;
	}

	struct sonde_error *error = next_record(reader, record);
	if (unlikely(error))
		TRY(stop_at_damage(reader, error, record));
	if (unlikely(!record->bytes)) {
		reader->stopped = true;
		notes_progress(reader->notes, NULL, 0, 0);
		return NULL;
	}
	reader->read_count++;
	if (unlikely(record->type >= RECORD_FIRST_USER_TYPE) &&
	    reader->read_count > reader->absorbed_count)
		return absorb(reader, record);
	return NULL;
}

static struct sonde_error *next_joined(struct reader *reader, struct record *record)
{
	if (!reader->joiner)
		TRY(chain_joiner_new(&reader->joiner));
	for (;;) {
		TRY(chain_joiner_pop(reader->joiner, &reader->meta, reader->stopped, record));
		if (record->bytes || reader->stopped)
			return NULL;
		TRY(next_as_written(reader, record));
		if (record->bytes)
			TRY_WRAP(chain_joiner_push(reader->joiner, record), "%s", reader->name);
	}
}

struct sonde_error *reader_next(struct reader *reader, struct record *record)
{
	return unlikely(reader->joins_chains) ? next_joined(reader, record)
					      : next_as_written(reader, record);
}

struct sonde_error *reader_join_siblings(struct reader *reader)
{
	return meta_join_siblings(&reader->meta);
}

/* Such facts have no offsets of their own, so the records are counted. */
static struct sonde_error *inflate_facts(struct reader *reader)
{
	CLEANUP(reader_closep) struct reader *ahead = NULL;
	struct record record;

	TRY(reader_open_again(reader, &ahead));
	ahead->has_all_facts = true;
	do {
		TRY(next_as_written(ahead, &record));
		if (record.bytes && record.type == RECORD_EVENT_TYPE &&
		    ahead->read_count > reader->absorbed_count)
			notes_demote(reader->notes, features_read_record(&reader->meta, &record));
	} while (record.bytes);
	return NULL;
}

void reader_read_facts_ahead(struct reader *reader)
{
	struct record record;

	if (reader->parts.count != 1 || reader->has_all_facts)
		return;
	reader->has_all_facts = true;
	if (meta_fact(&reader->meta, FACT_COMPRESSED_FACTS)) {
		notes_demote(reader->notes, inflate_facts(reader));
		return;
	}

	struct cursor rest = reader->parts.items[0].records;

	for (const uint8_t *released = rest.next; framing_next(&rest, &record) == FRAMING_WHOLE;) {
		if (record.type == RECORD_EVENT_TYPE && record.offset >= reader->absorbed_end)
			notes_demote(reader->notes, features_read_record(&reader->meta, &record));
		if (rest.next - released > RELEASE_STEP_BYTES) {
			reader_release(reader, released, rest.next - released);
			released = rest.next;
		}
	}
}

struct sonde_error *reader_peek_facts(const struct reader *reader, struct meta *facts)
{
	struct meta_fact fact;
	struct record record;

	vec_for_each (part, &reader->parts)
		for (struct cursor rest = part->records;
		     framing_next(&rest, &record) == FRAMING_WHOLE;)
			if (record_decode_fact(&record, &fact) &&
			    !equal_string(fact.key, FACT_NAMES))
				TRY(meta_add_fact(facts, fact.key, fact.value));
	return NULL;
}

static inline bool may_be_plain(const struct reader *reader)
{
	return !reader->stopped && !reader->inflating && !reader->joins_chains;
}

static inline bool frame_plain(struct cursor *unread, struct record *record)
{
	return framing_next(unread, record) == FRAMING_WHOLE &&
	       (record->type < RECORD_FIRST_USER_TYPE || record->type == RECORD_FINISHED_ROUND);
}

bool reader_next_plain(struct reader *reader, struct record *record)
{
	struct cursor unread = reader->unread;

	if (!may_be_plain(reader) || !frame_plain(&unread, record))
		return false;
	reader->unread.next = unread.next;
	reader->read_count++;
	release_in_steps(reader, reader->unread.next);
	return true;
}

bool reader_take_plain(struct reader *reader, size_t most, struct cursor *records)
{
	struct cursor unread = reader->unread;
	size_t count = 0, size_bytes = 0;
	bool is_plain = may_be_plain(reader);
	struct record record;

	while (is_plain && count < most && size_bytes < TAKE_LIMIT_BYTES &&
	       (is_plain = frame_plain(&unread, &record))) {
		size_bytes += record.size_bytes;
		count++;
	}
	*records = cursor_split(&reader->unread, size_bytes);
	reader->read_count += count;
	return is_plain;
}

void reader_release_taken(struct reader *reader, const struct cursor *records)
{
	if (cursor_left(records))
		release_in_steps(reader, records->end);
}

bool reader_is_starved(const struct reader *reader)
{
	return !reader->parts.count && !reader->inflating && !window_left(&reader->stream) &&
	       poll(&(struct pollfd){ reader->stream_fd, POLLIN }, 1, 0) <= 0;
}

void reader_rewind(struct reader *reader)
{
	inflater_free(&reader->inflater);
	if (reader->joiner)
		chain_joiner_free(TAKE(reader->joiner));
	reader->unread = cursor_over(NULL, 0);
	reader->released = NULL;
	reader->next_part = reader->released_bytes = reader->read_count = 0;
	reader->inflating = reader->stopped = false;
}

const struct meta *reader_meta(const struct reader *reader)
{
	return &reader->meta;
}

const char *reader_name(const struct reader *reader)
{
	return reader->name;
}

uint64_t reader_modified_ns(const struct reader *reader)
{
	return reader->modified_ns;
}

int reader_file(const struct reader *reader)
{
	struct stat status;

	return fstat(reader->stream_fd, &status) == 0 && S_ISREG(status.st_mode) ? reader->stream_fd
										 : -1;
}

bool reader_is_partial(const struct reader *reader)
{
	vec_for_each (part, &reader->parts) {
		if (mapped_file_was_cut(&part->file)) {
			notes_warn(reader->notes,
				   "%s is partial: it shrank while it was being read",
				   reader->name);
			return true;
		}
	}
	return reader->partial;
}

void reader_mark_partial(struct reader *reader)
{
	reader->partial = true;
}

bool reader_can_rewind(const struct reader *reader)
{
	return reader->parts.count;
}

bool reader_is_in_place(const struct reader *reader)
{
	return reader->parts.count && !reader->compressed && !reader->joins_chains;
}
