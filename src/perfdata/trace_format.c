#include "perfdata/trace_format.h"

#include <ctype.h>

#include "base/parse.h"
#include "base/text.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

static struct slice read_file(struct cursor *data)
{
	struct cursor file = cursor_split(data, cursor_u64(data));

	return (struct slice){ (const char *)file.next, cursor_left(&file) };
}

/* Leaves @data at the count of systems. */
static void skip_preamble(struct cursor *data)
{
	const char *magic = cursor_bytes(data, strlen(TRACING_MAGIC));

	if (magic && memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		cursor_fail(data);
	cursor_string(data);
	data->swap = (cursor_u8(data) != 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	/* The sizes of a long and a page, two headers, and ftrace's own events. */
	cursor_bytes(data, sizeof(uint8_t) + sizeof(uint32_t));
	for (int i = 0; i < 2; i++) {
		cursor_string(data);
		read_file(data);
	}
	for (uint32_t left = cursor_u32(data); left && !data->failed; left--)
		read_file(data);
}

/* A format starts with the lines "name: NAME" and "ID: ID". */
static bool read_head(struct slice text, char name[TRACE_NAME_BYTES], uint64_t *id)
{
	char head[128], number[24];

	snprintf(head, sizeof(head), "%.*s", (int)MIN(text.length, sizeof(head)), text.bytes);
	return sscanf(head, "name: %63s ID: %23s", name, number) == 2 && parse_u64(number, id);
}

static bool is_recorded(const struct meta *meta, uint64_t id)
{
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == id)
			return true;
	return false;
}

/* Finds by @system and @name or, if those are null, by format->id. */
static struct sonde_error *find_format(const struct meta *meta, const char *system,
				       const char *name, struct trace_format *format, bool *found)
{
	struct cursor data = cursor_over(meta->tracing_data, meta->tracing_data_bytes);

	*found = false;
	if (!meta->tracing_data)
		return NULL;
	skip_preamble(&data);
	for (uint32_t systems = cursor_u32(&data); systems && !data.failed; systems--) {
		const char *own_system = cursor_string(&data);

		for (uint32_t left = cursor_u32(&data); left && !data.failed; left--) {
			struct slice text = read_file(&data);
			char own_name[TRACE_NAME_BYTES];
			uint64_t id;

			*found = read_head(text, own_name, &id) &&
				 (name ? equal_string(own_system, system) &&
						  equal_string(own_name, name) &&
						  is_recorded(meta, id)
				       : id == format->id);
			if (*found) {
				*format = (struct trace_format){ id, text };
				return NULL;
			}
		}
	}
	return cursor_check(&data, "the section with the tracepoints' formats");
}

struct sonde_error *trace_format_find(const struct meta *meta, const char *system, const char *name,
				      struct trace_format *format, bool *found)
{
	return find_format(meta, system, name, format, found);
}

bool trace_format_of_event(const struct meta *meta, const struct meta_event *event,
			   struct trace_format *format)
{
	bool found = false;

	format->id = event->attr.config;
	return event->attr.type == PERF_TYPE_TRACEPOINT &&
	       event->attr.sample_type & PERF_SAMPLE_RAW &&
	       !error_discard(find_format(meta, NULL, NULL, format, &found)) && found;
}

/* As in "unsigned int flags", "char comm[16]" and "__data_loc char[] name". */
static bool read_declaration(char *declaration, struct trace_field *field)
{
	bool is_array = strchr(declaration, '[');
	char *end = text_ends_with(declaration, "]") ? strrchr(declaration, '[')
						     : strchr(declaration, '\0');
	char *name = end;

	while (name && name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	if (name == end || end - name >= TRACE_NAME_BYTES)
		return false;
	memcpy(field->name, name, end - name);
	*name = '\0';
	field->is_relative = text_starts_with(declaration, "__rel_loc ");
	field->is_indirect = field->is_relative || text_starts_with(declaration, "__data_loc ");
	if (is_array || field->is_indirect)
		field->type = strstr(declaration, "char") && !strstr(declaration, "unsigned")
				      ? TRACE_TEXT
				      : TRACE_ARRAY;
	else if (strchr(declaration, '*'))
		field->type = TRACE_POINTER;
	return true;
}

static bool read_field(struct slice line, struct trace_field *field)
{
	char text[256], declaration[160], is_signed = '0';

	*field = (struct trace_field){ 0 };
	snprintf(text, sizeof(text), "%.*s", (int)MIN(line.length, sizeof(text)), line.bytes);
	if (sscanf(text, " field:%159[^;]; offset:%9u; size:%9u; signed:%c", declaration,
		   &field->offset, &field->size_bytes, &is_signed) < 3)
		return false;
	field->type = is_signed == '1' ? TRACE_SIGNED : TRACE_UNSIGNED;
	return read_declaration(declaration, field);
}

bool trace_format_next_field(struct slice *rest, struct trace_field *field)
{
	while (rest->length) {
		const char *end = memchr(rest->bytes, '\n', rest->length);
		struct slice line = { rest->bytes,
				      end ? (size_t)(end - rest->bytes) + 1 : rest->length };

		*rest = (struct slice){ line.bytes + line.length, rest->length - line.length };
		if (read_field(line, field))
			return true;
	}
	return false;
}

bool trace_format_field(const struct trace_format *format, const char *name,
			struct trace_field *field)
{
	for (struct slice rest = format->text; trace_format_next_field(&rest, field);)
		if (equal_string(field->name, name))
			return true;
	return false;
}

struct sonde_error *trace_format_fields(const struct trace_format *format, const char *const *names,
					struct trace_field *fields)
{
	for (; *names; names++)
		if (!trace_format_field(format, *names, fields++))
			return error_new(SONDE_ERROR_FORMAT, "its format has no field %s", *names);
	return NULL;
}

static const void *bytes_at(struct cursor *raw, uint64_t offset, uint64_t size_bytes)
{
	return cursor_holds(raw, offset + size_bytes, 1) ? raw->next + offset : NULL;
}

uint64_t trace_field_number(const struct trace_field *field, struct cursor *raw)
{
	const void *bytes = bytes_at(raw, field->offset, field->size_bytes);
	struct cursor value = cursor_over(bytes, bytes ? field->size_bytes : 0);

	value.swap = raw->swap;
	switch (cursor_left(&value)) {
	case sizeof(uint8_t):
		return cursor_u8(&value);
	case sizeof(uint16_t):
		return cursor_u16(&value);
	case sizeof(uint32_t):
		return cursor_u32(&value);
	case sizeof(uint64_t):
		return cursor_u64(&value);
	default:
		cursor_fail(raw);
		return 0;
	}
}

struct slice trace_field_text(const struct trace_field *field, struct cursor *raw)
{
	uint64_t offset = field->offset, size_bytes = field->size_bytes;

	if (field->is_indirect) {
		uint32_t place = trace_field_number(field, raw);

		offset = (place & UINT16_MAX) + (field->is_relative ? offset + size_bytes : 0);
		size_bytes = place >> 16;
	}

	const char *text = bytes_at(raw, offset, size_bytes);
	return text ? (struct slice){ text, strnlen(text, size_bytes) } : (struct slice){ "", 0 };
}
