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

struct trace_field {
	uint32_t offset;
	uint32_t size_bytes;
	/* It holds the place and the length of its value, maybe counted from its own end. */
	bool is_indirect;
	bool is_relative;
};

/* Fills in one of @fields for each of @names, which ends with null. All must be there. */
MUST_CHECK struct sonde_error *trace_format_fields(const struct trace_format *format,
						   const char *const *names,
						   struct trace_field *fields);

/* These two fail @raw, the sample's raw data, if the field is not all there. */
uint64_t trace_field_number(const struct trace_field *field, struct cursor *raw);
struct slice trace_field_text(const struct trace_field *field, struct cursor *raw);
