/*
 * The layouts of tracepoints, which differ between kernels and architectures, as a recording stores
 * them. A field is looked up once by name, and then read from any number of samples.
 */
#pragma once

#include "base/intern.h"
#include "perfdata/meta.h"

enum {
	TRACE_NAME_BYTES = 64,
	/* In the field common_flags: a hard, a soft or a non-maskable one. */
	TRACE_FLAGS_IN_INTERRUPT = 0x08 | 0x10 | 0x40,
};

/* The text of a tracepoint's format file, inside the recording's description. */
struct trace_format {
	/* What its events have in attr.config. */
	uint64_t id;
	struct slice text;
	const char *system;
	char name[TRACE_NAME_BYTES];
	/* Of the kernel's long: 4 or 8. */
	unsigned int long_bytes;
	/* The kernel's constant strings, as lines of `ADDRESS : "TEXT"`. May be empty. */
	struct slice strings;
};

/* Says whether the recording has an event for the tracepoint, and its format. */
MUST_CHECK struct sonde_error *trace_format_find(const struct meta *meta, const char *system,
						 const char *name, struct trace_format *format,
						 bool *found);

/* Names the tracepoints that the recording has left without a name, as perf's pipes may. */
MUST_CHECK struct sonde_error *trace_format_name_events(struct meta *meta);

/* False unless @event is a tracepoint whose fields and format were recorded. */
bool trace_format_of_event(const struct meta *meta, const struct meta_event *event,
			   struct trace_format *format);

struct trace_field {
	uint32_t offset;
	uint32_t size_bytes;
	/* It holds the place and the length of its value, maybe counted from its own end. */
	bool is_indirect;
	bool is_relative;
	enum {
		TRACE_UNSIGNED,
		TRACE_SIGNED,
		TRACE_POINTER,
		TRACE_TEXT,
		TRACE_ARRAY
	} type;
	char name[TRACE_NAME_BYTES];
	/* Of an array. */
	uint8_t element_bytes;
};

static inline bool trace_field_is_number(const struct trace_field *field)
{
	return field->type < TRACE_TEXT && field->size_bytes && field->size_bytes <= 8 &&
	       !(field->size_bytes & (field->size_bytes - 1));
}

/* The size of the kernel's integer or pointer type that @declaration starts with, or 0. */
unsigned int trace_type_bytes(const char *declaration, unsigned int long_bytes, bool *is_signed);

/* Finds the constant string that was at @address. */
bool trace_format_string(const struct trace_format *format, uint64_t address, struct slice *string);

/* @rest starts as a format's text. Lines that declare no field are passed over. */
bool trace_format_next_field(struct slice *rest, struct trace_field *field);

bool trace_format_field(const struct trace_format *format, const char *name,
			struct trace_field *field);

/* Fills in one of @fields for each of @names, which ends with null. All must be there. */
MUST_CHECK struct sonde_error *trace_format_fields(const struct trace_format *format,
						   const char *const *names,
						   struct trace_field *fields);

static inline const void *trace_bytes_at(struct cursor *raw, uint64_t offset, uint64_t size_bytes)
{
	return cursor_holds(raw, offset + size_bytes, 1) ? raw->next + offset : NULL;
}

/* These three fail @raw, the sample's raw data, if the field is not all there. */
static inline uint64_t trace_field_number(const struct trace_field *field, struct cursor *raw)
{
	const void *bytes = trace_bytes_at(raw, field->offset, field->size_bytes);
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

static inline struct slice trace_field_bytes(const struct trace_field *field, struct cursor *raw)
{
	uint64_t offset = field->offset, size_bytes = field->size_bytes;

	if (field->is_indirect) {
		uint32_t place = trace_field_number(field, raw);

		offset = (place & UINT16_MAX) + (field->is_relative ? offset + size_bytes : 0);
		size_bytes = place >> 16;
	} else if (!size_bytes) {
		/* An array of no size takes the rest. */
		size_bytes = cursor_left(raw) - MIN(cursor_left(raw), offset);
	}

	const char *bytes = trace_bytes_at(raw, offset, size_bytes);
	return bytes ? (struct slice){ bytes, size_bytes } : (struct slice){ "", 0 };
}

struct slice trace_field_text(const struct trace_field *field, struct cursor *raw);
