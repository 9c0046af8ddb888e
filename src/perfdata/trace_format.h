/*
 * The layouts of tracepoints, which differ between kernels and architectures, as a recording stores
 * them. A field is looked up once by name, and then read from any number of samples.
 */
#pragma once

#include "base/intern.h"
#include "perfdata/meta.h"

/* The text of a tracepoint's format file, inside the recording's description. */
struct trace_format {
	/* What its events have in attr.config. */
	uint64_t id;
	struct slice text;
};

/* Says whether the recording has an event for the tracepoint, and its format. */
MUST_CHECK struct sonde_error *trace_format_find(const struct meta *meta, const char *system,
						 const char *name, struct trace_format *format,
						 bool *found);

/* False unless @event is a tracepoint whose fields and format were recorded. */
bool trace_format_of_event(const struct meta *meta, const struct meta_event *event,
			   struct trace_format *format);

enum {
	TRACE_NAME_BYTES = 64
};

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
};

/* @rest starts as a format's text. Lines that declare no field are passed over. */
bool trace_format_next_field(struct slice *rest, struct trace_field *field);

bool trace_format_field(const struct trace_format *format, const char *name,
			struct trace_field *field);

/* Fills in one of @fields for each of @names, which ends with null. All must be there. */
MUST_CHECK struct sonde_error *trace_format_fields(const struct trace_format *format,
						   const char *const *names,
						   struct trace_field *fields);

/* These two fail @raw, the sample's raw data, if the field is not all there. */
uint64_t trace_field_number(const struct trace_field *field, struct cursor *raw);
struct slice trace_field_text(const struct trace_field *field, struct cursor *raw);
