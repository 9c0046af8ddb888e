/*
 * Chrome's trace event format. Its times are microseconds in floating point, so they count from the
 * start of the timeline, which keeps every nanosecond.
 */
#include "format/json.h"
#include "views/timeline/output/writers.h"

/* Every track must be a thread of some process. Linux's ids end below this. */
enum {
	OTHER_TRACKS_PID = 1 << 22
};

struct chrome_writer {
	struct json json;
	const struct timeline *timeline;
	int32_t pid, tid;
};

static void begin_event(struct chrome_writer *writer, const char *phase, const char *name,
			uint64_t time)
{
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_string(json, "ph", phase);
	json_string(json, "name", name ?: "");
	json_i64(json, "pid", writer->pid);
	json_i64(json, "tid", writer->tid);
	json_double(json, "ts", (double)(time - writer->timeline->start) / NS_PER_US);
}

static void write_name(struct chrome_writer *writer, const char *what, const char *name)
{
	begin_event(writer, "M", what, writer->timeline->start);
	json_begin_object(&writer->json, "args");
	json_string(&writer->json, "name", name);
	json_end_object(&writer->json);
	json_end_object(&writer->json);
}

static void write_span(struct chrome_writer *writer, const struct timeline_span *span)
{
	const struct timeline_label *label = &writer->timeline->labels.items[span->label];
	struct json *json = &writer->json;

	begin_event(writer, "X", label->name, span->start);
	json_double(json, "dur", (double)(span->end - span->start) / NS_PER_US);
	if (label->module)
		json_string(json, "cat", label->module);
	if (label->file || span->is_inferred || timeline_merges(writer->timeline, label)) {
		json_begin_object(json, "args");
		timeline_json_place(json, writer->timeline, label, span);
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_mark(struct chrome_writer *writer, const struct timeline_mark *mark)
{
	struct json *json = &writer->json;

	if (mark->flow_id) {
		/* The two ends pair up only if they have one name. */
		begin_event(writer, mark->kind == MARK_FLOW_START ? "s" : "f", "flow", mark->time);
		json_string(json, "cat", "flow");
		json_u64(json, "id", mark->flow_id);
		json_string(json, "bp", "e");
		json_end_object(json);
	}

	char name[MARK_NAME_BYTES];

	begin_event(writer, "i", mark_name(mark, name), mark->time);
	json_string(json, "s", "t");
	if (mark_details(mark)) {
		json_begin_object(json, "args");
		json_string(json, "details", mark_details(mark));
		json_end_object(json);
	}
	if (mark->kind == MARK_ERROR)
		json_string(json, "cat", "error");
	json_end_object(json);
}

static void write_value(struct chrome_writer *writer, const char *name,
			const struct timeline_value *value)
{
	struct json *json = &writer->json;

	/* Counters belong to processes, so the id keeps those of threads apart. */
	begin_event(writer, "C", name, value->time);
	json_i64(json, "id", writer->tid);
	json_begin_object(json, "args");
	json_u64(json, "value", value->value);
	json_end_object(json);
	json_end_object(json);
}

static struct sonde_error *write_track(struct chrome_writer *writer, const struct track *track)
{
	CLEANUP(track_cursor_free) struct track_cursor cursor = { writer->timeline, track };

	if (track->name && track->kind != TRACK_COUNTER)
		write_name(writer, "thread_name", track->name);
	if (track->name && track->kind == TRACK_THREAD && track->pid == track->tid)
		write_name(writer, "process_name", track->name);
	for (struct timeline_span span;
	     track_next_span(&cursor, &span) && !ferror(writer->json.stream);)
		write_span(writer, &span);
	for (struct timeline_mark mark; track_next_mark(&cursor, &mark);)
		write_mark(writer, &mark);
	for (struct timeline_value value; track_next_value(&cursor, &value);)
		write_value(writer, track->name, &value);
	return track_cursor_check(&cursor);
}

struct sonde_error *timeline_write_chrome(const struct timeline *timeline, FILE *stream)
{
	struct chrome_writer writer = { { stream, .compact = true }, timeline, OTHER_TRACKS_PID };
	struct json *json = &writer.json;
	int32_t other_tid = OTHER_TRACKS_PID;

	json_begin_object(json, NULL);
	json_begin_array(json, "traceEvents");
	if (timeline->axis == AXIS_INSTRUCTIONS)
		write_name(&writer, "process_name", INSTRUCTION_AXIS_REMARK);
	vec_for_each (track, &timeline->tracks) {
		bool is_other = !track_has_thread(*track);

		writer.pid = is_other ? OTHER_TRACKS_PID : track_distinct_pid(*track);
		writer.tid = is_other ? other_tid++ : track_distinct_tid(*track);
		TRY(write_track(&writer, *track));
	}
	json_end_array(json);
	json_string(json, "displayTimeUnit", "ns");
	json_u64(json, "version", 1);
	json_begin_object(json, "otherData");
	json_u64(json, "start_ns", timeline->start);
	timeline_json_about(json, timeline);
	json_end_object(json);
	json_end_object(json);
	return NULL;
}
