/* A tracepoint's format, a filter and a payload, with a zero byte after each of the first two. */
#include "fuzz.h"
#include "perfdata/trace/filter.h"
#include "perfdata/trace/print.h"

static const char *find_symbol(const void *context UNUSED, uint64_t address, uint64_t *offset)
{
	*offset = address % 16;
	return address % 2 ? "function" : NULL;
}

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(trace_printer_free) struct trace_printer printer = { 0 };
	CLEANUP(trace_filter_free) struct trace_filter filter = { 0 };
	CLEANUP(vec_free) VEC(struct trace_field) fields = { 0 };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct cursor input = cursor_over(bytes, size_bytes);
	struct trace_format format = { .text = slice_of(cursor_string(&input)),
				       .long_bytes = size_bytes % 2 ? 4 : 8 };
	const char *expression = cursor_string(&input);
	struct cursor raw = cursor_split(&input, cursor_left(&input));

	format.strings = format.text;
	TRY(trace_printer_init(&printer, &format));
	trace_printer_print(&printer, raw, &(struct trace_symbols){ find_symbol }, &text);
	TRY(trace_filter_parse(&filter, expression));
	TRY(vec_resize(&fields, filter.fields.count));
	for (size_t i = 0; i < fields.count; i++) {
		if (!trace_format_field(&format, filter.fields.items[i], &fields.items[i]))
			fields.items[i] = (struct trace_field){ 0 };
		TRY(trace_filter_check(&filter, i, &fields.items[i]));
	}
	trace_filter_accepts(&filter, fields.items, raw);
	return NULL;
}
