/* The page of a timeline, which web/timeline/trace.js reads. Its times count from its start. */
#include "format/html.h"
#include "base/file.h"
#include "base/text.h"
#include "views/profile/output/html_functions.h"
#include "views/timeline/output/writers.h"

/* A browser needs about 80 bytes for each. */
#define MAX_SPANS 20000000

enum column {
	SPAN_START,
	SPAN_LENGTH,
	SPAN_FUNCTION,
	SPAN_DEPTH,
	SPAN_INFERRED,
	MARK_TIME,
	MARK_KIND,
	MARK_TEXT,
	MARK_FLOW,
	VALUE_TIME,
	VALUE_VALUE,
	COLUMN_COUNT
};

struct timeline_writer {
	const struct timeline *timeline;
	struct html_column columns[COLUMN_COUNT];
	struct html_page page;
	struct intern_table texts;
	uint64_t start, end;
};

static void timeline_writer_free(struct timeline_writer *writer)
{
	for (int i = 0; i < COLUMN_COUNT; i++)
		html_column_free(&writer->columns[i]);
	html_page_free(&writer->page);
	intern_table_free(&writer->texts);
}

/* With no module, a label is a thread's state, a gap such as "[untraced]", or a task. */
static enum code_kind kind_of_remark(const char *name)
{
	static const struct {
		const char *name;
		enum code_kind kind;
	} states[] = {
		{ "sleeping", CODE_BLOCKED },    { "uninterruptible", CODE_BLOCKED },
		{ "stopped", CODE_BLOCKED },     { "runnable", CODE_PREEMPTED },
		{ "preempted", CODE_PREEMPTED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (strcmp(name, states[i].name) == 0)
			return states[i].kind;
	return name[0] == '[' ? CODE_UNKNOWN : CODE_USER;
}

static void write_label(struct json *json, const struct timeline_label *label)
{
	struct profile_function function = { label->name, "", .resolved = true,
					     .type = frame_type_of_name(label->name) };
	enum code_kind kind =
		label->module || function.type.marker ? CODE_USER : kind_of_remark(label->name);

	if (label->module) {
		function.dso = path_last_part(label->module);
		function.in_kernel = text_starts_with(function.dso, "[kernel");
	}
	html_write_item(json, function.name, function.dso,
			kind == CODE_USER ? code_kind_of(&function) : kind);
}

static void add(struct timeline_writer *writer, enum column column, uint64_t value)
{
	html_column_add(&writer->columns[column], value);
}

static struct sonde_error *add_spans(struct timeline_writer *writer, struct track_cursor *cursor)
{
	uint64_t count = 0;
	uint32_t depth = 0;

	for (struct timeline_span span; track_next_span(cursor, &span); count++) {
		if (writer->columns[SPAN_START].count == MAX_SPANS)
			return error_new(SONDE_ERROR_LIMIT,
					 "a page holds at most %d spans\nchoose fewer with --time, "
					 "--tid or -S, or write a Perfetto trace",
					 MAX_SPANS);
		add(writer, SPAN_START, span.start - writer->start);
		add(writer, SPAN_LENGTH, span.end - span.start);
		add(writer, SPAN_FUNCTION, 1 + span.label);
		add(writer, SPAN_DEPTH, span.depth);
		add(writer, SPAN_INFERRED, span.is_inferred);
		depth = MAX(depth, span.depth + 1);
		writer->end = MAX(writer->end, span.end);
	}
	json_u64(&writer->page.document.json, "spans", count);
	json_u64(&writer->page.document.json, "depth", depth);
	return NULL;
}

static struct sonde_error *add_marks(struct timeline_writer *writer, struct track_cursor *cursor)
{
	uint64_t count = 0;

	for (struct timeline_mark mark; track_next_mark(cursor, &mark); count++) {
		uint32_t text;

		TRY(intern_bytes(&writer->texts, mark.text, strlen(mark.text), &text));
		add(writer, MARK_TIME, mark.time - writer->start);
		add(writer, MARK_KIND, mark.kind);
		add(writer, MARK_TEXT, text);
		add(writer, MARK_FLOW, mark.flow_id);
		writer->end = MAX(writer->end, mark.time);
	}
	json_u64(&writer->page.document.json, "marks", count);
	return NULL;
}

static void add_values(struct timeline_writer *writer, struct track_cursor *cursor)
{
	uint64_t count = 0;

	for (struct timeline_value value; track_next_value(cursor, &value); count++) {
		add(writer, VALUE_TIME, value.time - writer->start);
		add(writer, VALUE_VALUE, value.value);
		writer->end = MAX(writer->end, value.time);
	}
	json_u64(&writer->page.document.json, "values", count);
}

static const char *track_name(const struct track *track)
{
	return track->name ?: "thread";
}

static struct sonde_error *write_track(struct timeline_writer *writer, size_t index)
{
	const struct timeline *timeline = writer->timeline;
	const struct track *track = timeline->tracks.items[index];
	CLEANUP(track_cursor_free) struct track_cursor cursor = { timeline, track };
	struct json *json = &writer->page.document.json;

	json_begin_object(json, NULL);
	json_string(json, "name", track_name(track));
	if (track_has_thread(track)) {
		json_i64(json, "pid", track->pid);
		json_i64(json, "tid", track->tid);
	}
	json_bool(json, "is_counter", track->kind == TRACK_COUNTER);
	json_u64(json, "func", 1 + timeline->labels.count + index);
	TRY(add_spans(writer, &cursor));
	TRY(add_marks(writer, &cursor));
	add_values(writer, &cursor);
	json_end_object(json);
	return track_cursor_check(&cursor);
}

static void write_labels(struct json *json, const struct timeline *timeline)
{
	html_begin_functions(json);
	vec_for_each (label, &timeline->labels)
		write_label(json, label);
	vec_for_each (track, &timeline->tracks)
		html_write_group(json, track_name(*track));
	json_end_array(json);

	json_begin_array(json, "locations");
	vec_for_each (label, &timeline->labels) {
		json_begin_array(json, NULL);
		json_string(json, NULL, label->file);
		json_u64(json, NULL, label->line);
		json_end_array(json);
	}
	json_end_array(json);
}

struct sonde_error *timeline_write_html(const struct timeline *timeline, FILE *stream)
{
	CLEANUP(timeline_writer_free)
	struct timeline_writer writer = {
		.timeline = timeline,
		.columns = {
			[SPAN_START] = { "span.start", .as_differences = true },
			[SPAN_LENGTH] = { "span.length" },
			[SPAN_FUNCTION] = { "span.function" },
			[SPAN_DEPTH] = { "span.depth", .as_differences = true },
			[SPAN_INFERRED] = { "span.inferred" },
			[MARK_TIME] = { "mark.time", .as_differences = true },
			[MARK_KIND] = { "mark.kind" },
			[MARK_TEXT] = { "mark.text" },
			[MARK_FLOW] = { "mark.flow" },
			[VALUE_TIME] = { "value.time", .as_differences = true },
			[VALUE_VALUE] = { "value.value" },
		},
		.start = timeline_first_shown(timeline),
	};
	struct json *json = &writer.page.document.json;

	writer.end = writer.start;
	TRY(html_page_begin(&writer.page, stream, "timeline", timeline->command ?: "Timeline"));
	timeline_json_about(json, timeline);
	json_bool(json, "merged", timeline->is_merged);
	write_labels(json, timeline);
	json_begin_array(json, "tracks");
	for (size_t i = 0; i < timeline->tracks.count; i++)
		TRY(write_track(&writer, i));
	json_end_array(json);
	json_u64(json, "length", writer.end - writer.start);

	json_begin_array(json, "texts");
	vec_for_each (text, &writer.texts.strings)
		json_string(json, NULL, *text);
	json_end_array(json);
	for (int i = 0; i < COLUMN_COUNT; i++)
		TRY(html_page_add_column(&writer.page, &writer.columns[i]));
	return html_page_end(&writer.page);
}
