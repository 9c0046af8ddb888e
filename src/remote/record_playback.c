#include "remote/record_playback.h"

#include <errno.h>

#include "base/file.h"
#include "base/temporary.h"
#include "perfdata/framing.h"

static struct record_playback *playback_of(struct record_source *source)
{
	return container_of(source, struct record_playback, source);
}

static struct sonde_error *play_start(struct record_source *source)
{
	struct record_playback *playback = playback_of(source);
	CLEANUP(wire_free) struct wire entry = { 0 };

	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return error_new(SONDE_ERROR_UNSUPPORTED,
				 "a big-endian host cannot record a device");
	TRY(journal_take(playback->journal, ENTRY_RECORD_STARTED, &entry));
	wire_meta(&entry, &playback->meta);
	return wire_check(&entry);
}

/* The other types describe a file, which is the host's to do. */
static bool comes_from_a_capture(const struct record *record)
{
	return record->type < RECORD_FIRST_USER_TYPE || record->type == RECORD_FINISHED_ROUND ||
	       record->type == RECORD_EVENT_TYPE;
}

static struct sonde_error *check_records(struct cursor records)
{
	struct record record;

	while (cursor_left(&records))
		if (framing_next(&records, &record) != FRAMING_WHOLE ||
		    !comes_from_a_capture(&record) || record.size_bytes % sizeof(uint64_t))
			return error_new(SONDE_ERROR_FORMAT, "the device sent a damaged record");
	return NULL;
}

static struct sonde_error *take_jit_file(struct record_playback *playback)
{
	CLEANUP(wire_free) struct wire entry = { 0 };
	CLEANUP(closep) int copy = -1;
	struct jit_file file = { 0 };
	uint64_t total_bytes = 0;
	const void *bytes;
	size_t size_bytes;

	TRY(temporary_open(&copy));
	file.fd = copy;
	do {
		TRY(journal_take(playback->journal, ENTRY_JIT_FILE, &entry));
		WIRE_NUMBER(&entry, file.kind);
		WIRE_NUMBER(&entry, file.pid);
		wire_bytes(&entry, &bytes, &size_bytes);
		total_bytes += size_bytes;
		wire_require(&entry,
			     file.kind <= JIT_FILE_DUMP && total_bytes <= PLAYBACK_MAX_FILE_BYTES);
		TRY(wire_check(&entry));
		TRY(fd_write_fully(file.fd, bytes, size_bytes, TEMPORARY_NAME));
	} while (size_bytes);
	if (playback->jit_sink)
		notes_demote(playback->journal->notes,
			     playback->jit_sink->save(playback->jit_sink, &file));
	return NULL;
}

static struct sonde_error *play_next(struct record_source *source, struct buffer *records,
				     bool *ended)
{
	struct record_playback *playback = playback_of(source);
	CLEANUP(wire_free) struct wire entry = { 0 };
	enum entry_type type;

	TRY(journal_peek(playback->journal, &type));
	*ended = type == ENTRY_FINISHED;
	if (*ended)
		return journal_take_outcome(playback->journal, &playback->outcome);
	if (type == ENTRY_JIT_FILE)
		return take_jit_file(playback);
	TRY(journal_take(playback->journal, ENTRY_RECORDS, &entry));
	TRY(check_records(entry.input));
	buffer_append(records, entry.bytes.bytes.items, entry.bytes.bytes.count);
	return buffer_check(records);
}

void record_playback_init(struct record_playback *playback, struct journal *journal)
{
	*playback = (struct record_playback){
		.source = { .meta = &playback->meta, .start = play_start, .next = play_next },
		.journal = journal,
	};
}
