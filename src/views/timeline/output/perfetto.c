/* Perfetto's trace: one sequence of packets with track events. Its readers sort them by time. */
#include "format/protobuf.h"
#include "views/timeline/output/writers.h"

/* Field numbers and values, from Perfetto's schema. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACK_DESCRIPTOR = 60,
	SEQUENCE_STATE_CLEARED = 1,
	SEQUENCE_NEEDS_STATE = 2,

	DESCRIPTOR_UUID = 1,
	DESCRIPTOR_NAME = 2,
	DESCRIPTOR_PROCESS = 3,
	DESCRIPTOR_THREAD = 4,
	DESCRIPTOR_PARENT_UUID = 5,
	DESCRIPTOR_COUNTER = 8,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_CATEGORY_IIDS = 3,
	EVENT_ANNOTATIONS = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORIES = 22,
	EVENT_NAME = 23,
	EVENT_COUNTER_VALUE = 30,
	EVENT_SOURCE_LOCATION_IID = 34,
	EVENT_FLOW_IDS = 47,
	EVENT_TERMINATING_FLOW_IDS = 48,
	ANNOTATION_BOOL_VALUE = 2,
	ANNOTATION_STRING_VALUE = 6,
	ANNOTATION_NAME = 10,
	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END = 2,
	TYPE_INSTANT = 3,
	TYPE_COUNTER = 4,

	INTERNED_CATEGORIES = 1,
	INTERNED_NAMES = 2,
	INTERNED_SOURCE_LOCATIONS = 4,
	ENTRY_IID = 1,
	/* Also a location's file. */
	ENTRY_NAME = 2,
	LOCATION_FUNCTION = 3,
	LOCATION_LINE = 4,
};

enum {
	FLUSH_BYTES = 64 << 10
};

struct perfetto_writer {
	const struct timeline *timeline;
	FILE *stream;
	struct buffer out;
	/* Where the open packet, and the message in it, start. */
	size_t packet, message;
	/* The current track, and the last thread's. */
	uint64_t uuid, thread_uuid;
	/* By label. Its id in each table is one more than its index. */
	VEC(bool) is_interned;
	u64_vec open_ends;
};

static void perfetto_writer_free(struct perfetto_writer *writer)
{
	buffer_free(&writer->out);
	vec_free(&writer->is_interned);
	vec_free(&writer->open_ends);
}

static void flush(struct perfetto_writer *writer)
{
	if (!writer->out.failed)
		fwrite(writer->out.bytes.items, 1, writer->out.bytes.count, writer->stream);
	buffer_clear(&writer->out);
}

static void begin_packet(struct perfetto_writer *writer)
{
	writer->packet = protobuf_begin(&writer->out, TRACE_PACKET);
	protobuf_varint(&writer->out, PACKET_SEQUENCE_ID, 1);
}

static void end_packet(struct perfetto_writer *writer)
{
	protobuf_end(&writer->out, writer->message);
	protobuf_end(&writer->out, writer->packet);
	if (writer->out.bytes.count >= FLUSH_BYTES)
		flush(writer);
}

static void begin_descriptor(struct perfetto_writer *writer)
{
	begin_packet(writer);
	if (!writer->uuid)
		protobuf_varint(&writer->out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	writer->message = protobuf_begin(&writer->out, PACKET_TRACK_DESCRIPTOR);
	protobuf_varint(&writer->out, DESCRIPTOR_UUID, ++writer->uuid);
}

/* In a packet that is open. */
static void begin_event(struct perfetto_writer *writer, uint64_t time, unsigned int type)
{
	protobuf_varint(&writer->out, PACKET_TIMESTAMP, time);
	writer->message = protobuf_begin(&writer->out, PACKET_TRACK_EVENT);
	protobuf_varint(&writer->out, EVENT_TYPE, type);
	protobuf_varint(&writer->out, EVENT_TRACK_UUID, writer->uuid);
}

static void describe_process(struct perfetto_writer *writer, const struct track *main_thread)
{
	struct buffer *out = &writer->out;

	begin_descriptor(writer);
	size_t process = protobuf_begin(out, DESCRIPTOR_PROCESS);
	protobuf_varint(out, PROCESS_PID, track_distinct_pid(main_thread));
	if (main_thread->name)
		protobuf_string(out, PROCESS_NAME, main_thread->name);
	protobuf_end(out, process);
	end_packet(writer);
}

static void describe_track(struct perfetto_writer *writer, const struct track *track)
{
	struct buffer *out = &writer->out;

	if (track->kind == TRACK_THREAD && track->pid == track->tid)
		describe_process(writer, track);
	begin_descriptor(writer);
	if (track->kind == TRACK_THREAD) {
		size_t thread = protobuf_begin(out, DESCRIPTOR_THREAD);

		protobuf_varint(out, THREAD_PID, track_distinct_pid(track));
		protobuf_varint(out, THREAD_TID, track_distinct_tid(track));
		if (track->name)
			protobuf_string(out, THREAD_NAME, track->name);
		protobuf_end(out, thread);
		writer->thread_uuid = writer->uuid;
	} else {
		protobuf_string(out, DESCRIPTOR_NAME, track->name);
	}
	if (track->kind == TRACK_COUNTER) {
		if (writer->thread_uuid)
			protobuf_varint(out, DESCRIPTOR_PARENT_UUID, writer->thread_uuid);
		protobuf_end(out, protobuf_begin(out, DESCRIPTOR_COUNTER));
	}
	end_packet(writer);
}

static size_t begin_entry(struct buffer *out, unsigned int table, uint64_t id, const char *name)
{
	size_t entry = protobuf_begin(out, table);

	protobuf_varint(out, ENTRY_IID, id);
	protobuf_string(out, ENTRY_NAME, name);
	return entry;
}

static void intern_label(struct buffer *out, uint64_t id, const struct timeline_label *label)
{
	size_t data = protobuf_begin(out, PACKET_INTERNED_DATA);

	protobuf_end(out, begin_entry(out, INTERNED_NAMES, id, label->name));
	if (label->module)
		protobuf_end(out, begin_entry(out, INTERNED_CATEGORIES, id, label->module));
	if (label->file) {
		size_t location = begin_entry(out, INTERNED_SOURCE_LOCATIONS, id, label->file);

		protobuf_string(out, LOCATION_FUNCTION, label->name);
		protobuf_varint(out, LOCATION_LINE, label->line);
		protobuf_end(out, location);
	}
	protobuf_end(out, data);
}

static void begin_slice(struct perfetto_writer *writer, const struct timeline_span *span)
{
	const struct timeline_label *label = &writer->timeline->labels.items[span->label];
	uint64_t id = span->label + UINT64_C(1);
	struct buffer *out = &writer->out;

	begin_packet(writer);
	protobuf_varint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
	if (!writer->is_interned.items[span->label])
		intern_label(out, id, label);
	writer->is_interned.items[span->label] = true;
	begin_event(writer, span->start, TYPE_SLICE_BEGIN);
	protobuf_varint(out, EVENT_NAME_IID, id);
	if (label->module)
		protobuf_varint(out, EVENT_CATEGORY_IIDS, id);
	if (label->file)
		protobuf_varint(out, EVENT_SOURCE_LOCATION_IID, id);
	if (timeline_merges(writer->timeline, label)) {
		size_t annotation = protobuf_begin(out, EVENT_ANNOTATIONS);

		protobuf_string(out, ANNOTATION_NAME, "merged");
		protobuf_varint(out, ANNOTATION_BOOL_VALUE, true);
		protobuf_end(out, annotation);
	}
	end_packet(writer);
}

static void end_slices(struct perfetto_writer *writer, size_t depth)
{
	for (; writer->open_ends.count > depth; writer->open_ends.count--) {
		begin_packet(writer);
		begin_event(writer, *vec_last(&writer->open_ends), TYPE_SLICE_END);
		end_packet(writer);
	}
}

static void write_mark(struct perfetto_writer *writer, const struct timeline_mark *mark)
{
	char name[MARK_NAME_BYTES];

	begin_packet(writer);
	begin_event(writer, mark->time, TYPE_INSTANT);
	protobuf_string(&writer->out, EVENT_NAME, mark_name(mark, name));
	if (mark_details(mark)) {
		size_t annotation = protobuf_begin(&writer->out, EVENT_ANNOTATIONS);

		protobuf_string(&writer->out, ANNOTATION_NAME, "details");
		protobuf_string(&writer->out, ANNOTATION_STRING_VALUE, mark_details(mark));
		protobuf_end(&writer->out, annotation);
	}
	if (mark->kind == MARK_ERROR)
		protobuf_string(&writer->out, EVENT_CATEGORIES, "error");
	else if (mark->kind == MARK_FLOW_START)
		protobuf_fixed64(&writer->out, EVENT_FLOW_IDS, mark->flow_id);
	else if (mark->kind == MARK_FLOW_END)
		protobuf_fixed64(&writer->out, EVENT_TERMINATING_FLOW_IDS, mark->flow_id);
	end_packet(writer);
}

static struct sonde_error *write_track(struct perfetto_writer *writer, const struct track *track)
{
	CLEANUP(track_cursor_free) struct track_cursor cursor = { writer->timeline, track };

	describe_track(writer, track);
	for (struct timeline_span span; track_next_span(&cursor, &span);) {
		end_slices(writer, span.depth);
		begin_slice(writer, &span);
		TRY(vec_push(&writer->open_ends, span.end));
	}
	end_slices(writer, 0);
	for (struct timeline_mark mark; track_next_mark(&cursor, &mark);)
		write_mark(writer, &mark);
	for (struct timeline_value value; track_next_value(&cursor, &value);) {
		begin_packet(writer);
		begin_event(writer, value.time, TYPE_COUNTER);
		protobuf_varint(&writer->out, EVENT_COUNTER_VALUE, value.value);
		end_packet(writer);
	}
	return track_cursor_check(&cursor);
}

/* The format has no place for remarks that a viewer shows, so they are tracks. */
static void write_remarks(struct perfetto_writer *writer, const char *title,
			  const char *const *remarks, size_t count)
{
	uint64_t time = timeline_first_shown(writer->timeline);

	if (count)
		describe_track(writer, &(struct track){ TRACK_OTHER, .name = title });
	for (size_t i = 0; i < count; i++)
		write_mark(writer, &(struct timeline_mark){ time, MARK_INSTANT, remarks[i] });
}

struct sonde_error *timeline_write_perfetto(const struct timeline *timeline, FILE *stream)
{
	static const char *const axis = INSTRUCTION_AXIS_REMARK;
	CLEANUP(perfetto_writer_free) struct perfetto_writer writer = { timeline, stream };

	TRY(vec_resize(&writer.is_interned, timeline->labels.count));
	write_remarks(&writer, axis, &axis, timeline->axis == AXIS_INSTRUCTIONS);
	write_remarks(&writer, "Command", &timeline->command, timeline->command != NULL);
	write_remarks(&writer, "Warnings", timeline->warnings.items, timeline->warnings.count);
	vec_for_each (track, &timeline->tracks)
		TRY(write_track(&writer, *track));
	if (writer.out.bytes.count)
		flush(&writer);
	return buffer_check(&writer.out);
}
