/* sonde's own JSON for a timeline. */
#include "format/json.h"
#include "views/timeline/output/writers.h"

void timeline_json_place(struct json *json, const struct timeline *timeline,
			 const struct timeline_label *label, const struct timeline_span *span)
{
	if (label->file) {
		json_string(json, "file", label->file);
		json_u64(json, "line", label->line);
	}
	if (span->is_inferred)
		json_bool(json, "inferred", true);
	if (timeline_merges(timeline, label))
		json_bool(json, "merged", true);
}

void timeline_json_about(struct json *json, const struct timeline *timeline)
{
	json_string(json, "source", timeline->source);
	if (timeline->command)
		json_string(json, "command", timeline->command);
	json_string(json, "time_axis",
		    timeline->axis == AXIS_INSTRUCTIONS ? "instructions" : "nanoseconds");
	json_begin_array(json, "warnings");
	vec_for_each (warning, &timeline->warnings)
		json_string(json, NULL, *warning);
	json_end_array(json);
}

static struct sonde_error *write_spans(struct json *json, const struct timeline *timeline,
				       const struct track *track)
{
	CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, track };

	json_begin_array(json, "spans");
	for (struct timeline_span span; track_next_span(&cursor, &span) && !ferror(json->stream);) {
		const struct timeline_label *label = &timeline->labels.items[span.label];

		json_begin_object(json, NULL);
		json_string(json, "name", label->name);
		json_u64(json, "depth", span.depth);
		json_u64(json, "start_ns", span.start);
		json_u64(json, "end_ns", span.end);
		if (label->module)
			json_string(json, "dso", label->module);
		timeline_json_place(json, cursor.timeline, label, &span);
		json_end_object(json);
	}
	json_end_array(json);
	return track_cursor_check(&cursor);
}

static struct sonde_error *write_marks(struct json *json, const struct timeline *timeline,
				       const struct track *track, bool errors)
{
	CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, track };

	json_begin_array(json, errors ? "errors" : "marks");
	for (struct timeline_mark mark; track_next_mark(&cursor, &mark);) {
		if ((mark.kind == MARK_ERROR) != errors)
			continue;
		json_begin_object(json, NULL);
		json_u64(json, "time_ns", mark.time);
		json_string(json, "message", mark.text);
		if (mark.flow_id)
			json_u64(json, mark.kind == MARK_FLOW_START ? "starts_flow" : "ends_flow",
				 mark.flow_id);
		json_end_object(json);
	}
	json_end_array(json);
	return track_cursor_check(&cursor);
}

static struct sonde_error *write_values(struct json *json, const struct timeline *timeline,
					const struct track *track)
{
	CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, track };

	json_begin_array(json, "values");
	for (struct timeline_value value; track_next_value(&cursor, &value);) {
		json_begin_object(json, NULL);
		json_u64(json, "time_ns", value.time);
		json_u64(json, "value", value.value);
		json_end_object(json);
	}
	json_end_array(json);
	return track_cursor_check(&cursor);
}

static struct sonde_error *write_tracks(struct json *json, const char *key,
					const struct timeline *timeline, enum track_kind kind)
{
	json_begin_array(json, key);
	vec_for_each (slot, &timeline->tracks) {
		const struct track *track = *slot;

		if (track->kind != kind)
			continue;
		json_begin_object(json, NULL);
		if (track_has_thread(track)) {
			json_i64(json, "pid", track->pid);
			json_i64(json, "tid", track->tid);
			if (track->generation.pid)
				json_u64(json, "pid_generation", track->generation.pid);
		}
		json_string(json, kind == TRACK_THREAD ? "comm" : "name", track->name);
		if (kind == TRACK_COUNTER) {
			TRY(write_values(json, timeline, track));
		} else {
			TRY(write_spans(json, timeline, track));
			TRY(write_marks(json, timeline, track, true));
			TRY(write_marks(json, timeline, track, false));
		}
		json_end_object(json);
	}
	json_end_array(json);
	return NULL;
}

struct sonde_error *timeline_write_json(const struct timeline *timeline, FILE *stream)
{
	struct json json = json_begin_document(stream);

	timeline_json_about(&json, timeline);
	TRY(write_tracks(&json, "threads", timeline, TRACK_THREAD));
	TRY(write_tracks(&json, "counters", timeline, TRACK_COUNTER));
	TRY(write_tracks(&json, "tracks", timeline, TRACK_OTHER));
	json_end_object(&json);
	return NULL;
}
