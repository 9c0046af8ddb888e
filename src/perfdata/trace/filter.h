/*
 * The kernel's language for filtering tracepoints, applied to a recording: comparisons such as
 * `count > 4096`, `flags & 2` and `comm ~ "ssh*"`, with &&, ||, ! and parentheses.
 */
#pragma once

#include "perfdata/trace_format.h"

/* A zeroed one is empty and ready. */
struct trace_filter {
	/* In postfix order. */
	VEC(struct trace_filter_step) steps;
	/* The field that each comparison names, in their order. */
	string_vec fields;
	struct arena arena;
};

/* Its errors are of bad usage. */
MUST_CHECK struct sonde_error *trace_filter_parse(struct trace_filter *filter, const char *text);
void trace_filter_free(struct trace_filter *filter);

/* Refuses to compare a number with a string, and the like. @index is into filter->fields. */
MUST_CHECK struct sonde_error *trace_filter_check(const struct trace_filter *filter, size_t index,
						  const struct trace_field *field);

/*
 * @fields has one for each of filter->fields, with an empty name where the event lacks it. Such a
 * comparison is neither true nor false, as is NULL in SQL, so a sample cannot pass by it.
 */
bool trace_filter_accepts(const struct trace_filter *filter, const struct trace_field *fields,
			  struct cursor raw);
