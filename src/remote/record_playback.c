#include "remote/record_playback.h"

#include "perfdata/calls.h"
#include "perfdata/framing.h"
#include "perfdata/managed.h"
#include "perfdata/syscall_tally.h"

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
	       record->type == RECORD_EVENT_TYPE || record_is_managed(record) ||
	       record_is_of_calls(record) || record_is_of_syscalls(record);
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
	CLEANUP(buffer_free) struct buffer content = { 0 };
	struct jit_sink *sink = playback->source.jit_sink;
	struct jit_file file = { 0 };
	const void *bytes;
	size_t size_bytes;

	do {
		TRY(journal_take(playback->journal, ENTRY_JIT_FILE, &entry));
		WIRE_NUMBER(&entry, file.kind);
		WIRE_NUMBER(&entry, file.pid);
		wire_bytes(&entry, &bytes, &size_bytes);
		wire_require(&entry,
			     file.kind <= JIT_FILE_DUMP &&
				     content.bytes.count + size_bytes <= PLAYBACK_MAX_FILE_BYTES);
		TRY(wire_check(&entry));
		buffer_append(&content, bytes, size_bytes);
		TRY(buffer_check(&content));
	} while (size_bytes);
	file.content = cursor_over(content.bytes.items, content.bytes.count);
	if (sink)
		notes_demote(playback->journal->notes, sink->save(sink, &file));
	return NULL;
}

static struct sonde_error *take_outcome(struct record_playback *playback)
{
	struct count_outcome outcome;

	TRY(journal_take_outcome(playback->journal, &outcome));
	playback->source.exit_status = outcome.command.exit_status;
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
		return take_outcome(playback);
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
