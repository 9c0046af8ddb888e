/* The formats of a finished timeline. Write errors stay on the stream. */
#pragma once

#include "views/timeline/timeline.h"

struct json;

typedef struct sonde_error *timeline_writer(const struct timeline *timeline, FILE *stream);

MUST_CHECK timeline_writer timeline_write_text;
MUST_CHECK timeline_writer timeline_write_json;
MUST_CHECK timeline_writer timeline_write_chrome;
MUST_CHECK timeline_writer timeline_write_perfetto;
MUST_CHECK timeline_writer timeline_write_html;

/* For viewers that know only time. */
#define INSTRUCTION_AXIS_REMARK "The time axis is instructions: 1 ns stands for 1 instruction"

/*
 * Members that the JSON formats share: a span's file and line, and the source, axis and warnings.
 */
void timeline_json_place(struct json *json, const struct timeline *timeline,
			 const struct timeline_label *label, const struct timeline_span *span);
void timeline_json_about(struct json *json, const struct timeline *timeline);

enum {
	MARK_NAME_BYTES = 512
};

/* Its text without the details, for viewers that group marks by name. */
static inline const char *mark_name(const struct timeline_mark *mark, char name[MARK_NAME_BYTES])
{
	if (!mark->name_length)
		return mark->text ?: "";
	snprintf(name, MARK_NAME_BYTES, "%.*s", (int)mark->name_length, mark->text);
	return name;
}
