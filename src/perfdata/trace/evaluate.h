/* What an expression of a "print fmt" comes to, by the rules of C. */
#pragma once

#include "perfdata/trace/expression.h"

/* @number, cut to that type. */
struct trace_value trace_number(uint64_t number, unsigned int size_bytes, bool is_signed);

/* These fail @raw, the sample's raw data, if a field is not all there. */
struct trace_value trace_field_value(const struct trace_field *field, struct cursor *raw);
struct trace_value trace_evaluate(const struct trace_node *node, struct cursor *raw);

/* One element of a VALUE_BYTES. Unknown past its end. */
struct trace_value trace_element(struct trace_value array, uint64_t index, bool swap);
