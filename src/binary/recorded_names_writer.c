/* Writing the facts that binary/recorded_names.h describes. */
#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/internal.h"
#include "binary/recorded_names.h"
#include "os/jit_file.h"
#include "perfdata/build.h"

enum {
	/* These two together must fit in a record. */
	FACT_BYTES = 30 << 10,
	MAX_NAME_BYTES = 30 << 10,
};

void recorded_names_format_segment(struct buffer *lines, const struct elf_segment *segment)
{
	buffer_printf(lines, NAMES_SEGMENT_MARK " %" PRIx64 " %" PRIx64 " %" PRIx64 " -\n",
		      segment->offset, segment->file_bytes, segment->address);
}

void recorded_names_format_file(struct buffer *lines, const struct elf_file *file)
{
	buffer_printf(lines, NAMES_BUILT_MARK " %" PRIx64 "\n",
		      clock_timespec_ns(file->status.st_mtim));
	vec_for_each (segment, &file->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			recorded_names_format_segment(lines, segment);
}

void recorded_names_format(struct buffer *lines, const struct symbol *symbol, uint64_t start)
{
	bool is_unnamed = symbol->flags & SYMBOL_UNNAMED;
	const char *name = is_unnamed && !(symbol->flags & SYMBOL_SHOWN) ? "-" : symbol->name;
	size_t limit = lines->bytes.count + MAX_NAME_BYTES;

	buffer_printf(lines, "%s%" PRIx64 " %" PRIx32 " ", is_unnamed ? NAMES_UNNAMED_MARK " " : "",
		      start, symbol->size_bytes);
	/* A line end is spelt as every output would show it. */
	while (*name && lines->bytes.count < limit && !lines->failed) {
		size_t length = MIN(strcspn(name, "\r\n"), limit - lines->bytes.count);

		if (length)
			buffer_append(lines, name, length);
		else
			buffer_printf(lines, "\\x%02x", *name);
		name += length ?: 1;
	}
	buffer_append_string(lines, "\n");
}

void recorded_names_format_marks(struct buffer *lines, struct binary *binary,
				 const struct symbol *symbol)
{
	const char *file = namesakes_find_file(binary, symbol);

	if (binary_has_overload(binary, symbol))
		buffer_append_string(lines, NAMES_OVERLOADED_MARK "\n");
	if (file)
		buffer_printf(lines, NAMES_FILE_MARK "%.*s\n", NAME_MAX, file);
}

static bool belongs_to_line_above(const char *line)
{
	return text_starts_with(line, NAMES_OVERLOADED_MARK) ||
	       text_starts_with(line, NAMES_FILE_MARK);
}

size_t recorded_names_entry_length(const char *lines)
{
	const char *end = lines;

	do {
		end = strchrnul(end, '\n');
		end += *end != '\0';
	} while (belongs_to_line_above(end));
	return end - lines;
}

void recorded_names_build(struct buffer *records, const char *key, struct buffer *lines)
{
	CLEANUP(buffer_free) struct buffer fact = { 0 };
	const char *mark = "";

	for (const char *line = buffer_string(lines), *end; (end = strchr(line, '\n'));
	     line = end + 1) {
		/* Each fact is read by itself, so a time mark that still holds is repeated. */
		if (!fact.bytes.count)
			buffer_printf(&fact, "%s\n%.*s", key,
				      *mark ? (int)strcspn(mark, "\n") + 1 : 0, mark);
		if (text_starts_with(line, JIT_MAP_TIME_MARK))
			mark = line;
		buffer_append(&fact, line, end + 1 - line);
		if ((fact.bytes.count >= FACT_BYTES && !belongs_to_line_above(end + 1)) ||
		    !end[1]) {
			build_fact(records, FACT_NAMES, buffer_string(&fact));
			buffer_clear(&fact);
		}
	}
	records->failed |= lines->failed || fact.failed;
	buffer_clear(lines);
}
