/*
 * A tracepoint's payload as text, by the "print fmt" of its format, as perf shows it. Where only
 * the kernel could follow that, it is "NAME=VALUE" for each field.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/trace/expression.h"

/* A zeroed one can be freed. It borrows from the recording's description. */
struct trace_printer {
	struct trace_format format;
	/* What printf would take. Null if the fields are listed instead. */
	const char *pattern;
	trace_node_vec arguments;
	struct arena arena;
};

MUST_CHECK struct sonde_error *trace_printer_init(struct trace_printer *printer,
						  const struct trace_format *format);
void trace_printer_free(struct trace_printer *printer);

/* For %ps. It returns the name of the kernel's function at @address, or null. */
struct trace_symbols {
	const char *(*find)(const void *context, uint64_t address, uint64_t *offset);
	const void *context;
};

/* Appends the text for a sample's @raw data. It may hold any bytes but 0. */
void trace_printer_print(const struct trace_printer *printer, struct cursor raw,
			 const struct trace_symbols *symbols, struct buffer *text);
