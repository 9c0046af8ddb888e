#include "perfdata/trace_format.h"

#include <regex.h>
#include <traceevent/event-parse.h>

#include "base/buffer.h"
#include "base/dynlib.h"
#include "base/parse.h"

#define TRACEEVENT_FUNCTIONS(X) \
	X(tep_alloc) X(tep_free) X(tep_set_loglevel) X(tep_parse_format) X(tep_find_any_field)
DEFINE_DYNLIB(traceevent, TRACEEVENT_FUNCTIONS, "libtraceevent.so.1", "libtraceevent1",
	      "reading tracepoints")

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
static bool has_name(struct slice text, const char *wanted, uint64_t *id)
{
	char head[128], name[64], number[24];

	snprintf(head, sizeof(head), "%.*s", (int)MIN(text.length, sizeof(head)), text.bytes);
	return sscanf(head, "name: %63s ID: %23s", name, number) == 2 &&
	       strcmp(name, wanted) == 0 && parse_u64(number, id);
}

static bool is_recorded(const struct meta *meta, uint64_t id)
{
	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == id)
			return true;
	return false;
}

struct sonde_error *trace_format_find(const struct meta *meta, const char *system, const char *name,
				      struct trace_format *format, bool *found)
{
	struct cursor data = cursor_over(meta->tracing_data, meta->tracing_data_bytes);

	*found = false;
	if (!meta->tracing_data)
		return NULL;
	skip_preamble(&data);
	for (uint32_t systems = cursor_u32(&data); systems && !data.failed; systems--) {
		bool is_wanted = strcmp(cursor_string(&data), system) == 0;

		for (uint32_t left = cursor_u32(&data); left && !data.failed; left--) {
			format->text = read_file(&data);
			*found = is_wanted && has_name(format->text, name, &format->id) &&
				 is_recorded(meta, format->id);
			if (*found)
				return NULL;
		}
	}
	return cursor_check(&data, "the section with the tracepoints' formats");
}

static void free_parser(struct tep_handle *parser)
{
	traceevent.tep_free(parser);
}

DEFINE_CLEANUP(struct tep_handle, free_parser)

#define WORD "[A-Za-z_][A-Za-z0-9_]*"

/* The declaration of a number or a string, as the kernel writes it. */
static const char plain_field[] =
	"^\tfield:" WORD "( " WORD ")*(\\[\\])? " WORD "(\\[[A-Za-z0-9_]+\\])?;"
	"\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?$";

/* A damaged declaration or expression for printing can crash the library, so it gets neither. */
static struct sonde_error *parse_layout(struct tep_handle *parser, struct slice text,
					struct tep_event **event)
{
	CLEANUP(freep) char *lines = strndup(text.bytes, text.length);
	CLEANUP(buffer_free) struct buffer layout = { 0 };
	regex_t pattern;

	if (!lines || regcomp(&pattern, plain_field, REG_EXTENDED | REG_NOSUB))
		return error_no_memory();
	buffer_append_string(&layout, "name: event\nID: 1\nformat:\n");
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (regexec(&pattern, line, 0, NULL, 0) == 0)
			buffer_printf(&layout, "%s\n", line);
	regfree(&pattern);
	buffer_append_string(&layout, "\n\nprint fmt: \"\"\n");
	TRY(buffer_check(&layout));
	if (traceevent.tep_parse_format(parser, event, layout.bytes.items, layout.bytes.count, ""))
		return error_new(SONDE_ERROR_FORMAT, "its format is damaged");
	return NULL;
}

struct sonde_error *trace_format_fields(const struct trace_format *format, const char *const *names,
					struct trace_field *fields)
{
	struct tep_event *event;

	TRY(traceevent_load());
	traceevent.tep_set_loglevel(TEP_LOG_NONE);

	CLEANUP(free_parserp) struct tep_handle *parser = traceevent.tep_alloc();
	if (!parser)
		return error_no_memory();
	TRY(parse_layout(parser, format->text, &event));
	for (; *names; names++) {
		const struct tep_format_field *field = traceevent.tep_find_any_field(event, *names);

		if (!field)
			return error_new(SONDE_ERROR_FORMAT, "its format has no field %s", *names);
		*fields++ = (struct trace_field){ field->offset, field->size,
						  field->flags & TEP_FIELD_IS_DYNAMIC,
						  field->flags & TEP_FIELD_IS_RELATIVE };
	}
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
