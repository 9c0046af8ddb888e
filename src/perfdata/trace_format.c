#include "perfdata/trace_format.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/parse.h"
#include "base/text.h"
#include "event/name.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

static struct slice read_file(struct cursor *data)
{
	struct cursor file = cursor_split(data, cursor_u64(data));

	return (struct slice){ (const char *)file.next, cursor_left(&file) };
}

/* The header has the recorder's long, which may be narrower than that of the kernel's pages. */
static unsigned int find_long_bytes(struct slice page_format, unsigned int recorders)
{
	struct trace_field commit;

	if (trace_format_field(&(struct trace_format){ .text = page_format }, "commit", &commit))
		recorders = commit.size_bytes;
	return recorders == 4 ? 4 : 8;
}

/* Leaves @data at the count of systems, and returns the size of a long. */
static unsigned int read_preamble(struct cursor *data)
{
	const char *magic = cursor_bytes(data, strlen(TRACING_MAGIC));

	if (magic && memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		cursor_fail(data);
	cursor_string(data);
	data->swap = (cursor_u8(data) != 0) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	unsigned int long_bytes = cursor_u8(data);

	/* The size of a page, the formats of a page and of an event, and ftrace's own events. */
	cursor_u32(data);
	cursor_string(data);
	long_bytes = find_long_bytes(read_file(data), long_bytes);
	cursor_string(data);
	read_file(data);
	for (uint32_t left = cursor_u32(data); left && !data->failed; left--)
		read_file(data);
	return long_bytes;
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

struct format_walk {
	struct cursor data;
	unsigned int long_bytes;
	uint32_t systems_left, formats_left;
	const char *system;
};

static struct format_walk walk_begin(const struct meta *meta)
{
	struct format_walk walk = { cursor_over(meta->tracing_data, meta->tracing_data_bytes) };

	walk.long_bytes = read_preamble(&walk.data);
	walk.systems_left = cursor_u32(&walk.data);
	return walk;
}

/* Yields each format's text. */
static bool walk_next(struct format_walk *walk, struct slice *text)
{
	for (; !walk->formats_left && walk->systems_left && !walk->data.failed;
	     walk->systems_left--) {
		walk->system = cursor_string(&walk->data);
		walk->formats_left = cursor_u32(&walk->data);
	}
	if (!walk->formats_left)
		return false;
	walk->formats_left--;
	*text = read_file(&walk->data);
	return !walk->data.failed;
}

/* They come after the formats, and after the kernel's symbols, which only an old perf has saved. */
static struct slice walk_to_strings(struct format_walk *walk)
{
	for (struct slice text; walk_next(walk, &text);)
		continue;
	cursor_bytes(&walk->data, cursor_u32(&walk->data));

	struct cursor strings = cursor_split(&walk->data, cursor_u32(&walk->data));

	return (struct slice){ (const char *)strings.next, cursor_left(&strings) };
}

/* Finds by @system and @name or, if those are null, by format->id. */
static struct sonde_error *find_format(const struct meta *meta, const char *system,
				       const char *name, struct trace_format *format, bool *found)
{
	struct format_walk walk = walk_begin(meta);
	struct trace_format next = { .long_bytes = walk.long_bytes };

	*found = false;
	while (walk_next(&walk, &next.text)) {
		*found =
			read_head(next.text, next.name, &next.id) &&
			(name ? equal_string(walk.system, system) &&
					 equal_string(next.name, name) && is_recorded(meta, next.id)
			      : next.id == format->id);
		if (*found) {
			next.system = walk.system;
			next.strings = walk_to_strings(&walk);
			*format = next;
			return NULL;
		}
	}
	return meta->tracing_data
		       ? cursor_check(&walk.data, "the section with the tracepoints' formats")
		       : NULL;
}

struct sonde_error *trace_format_name_events(struct meta *meta)
{
	CLEANUP(index_map_free) struct index_map unnamed = { 0 };
	struct format_walk walk = walk_begin(meta);
	char name[TRACE_NAME_BYTES];
	uint64_t id;

	vec_for_each (event, &meta->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT &&
		    equal_string(event->name, UNKNOWN_TRACEPOINT))
			TRY(index_map_set(&unnamed, event->attr.config,
					  event - meta->events.items));
	for (struct slice text; unnamed.count && walk_next(&walk, &text);) {
		const uint32_t *index =
			read_head(text, name, &id) ? index_map_find(&unnamed, id) : NULL;

		if (!index)
			continue;

		const char *full_name =
			arena_printf(&meta->arena, "%.*s:%s", TRACE_NAME_BYTES, walk.system, name);

		if (!full_name)
			return error_no_memory();
		meta->events.items[*index].name = full_name;
	}
	return NULL;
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

bool trace_format_string(const struct trace_format *format, uint64_t address, struct slice *string)
{
	const char *end = format->strings.bytes + format->strings.length;
	char start[32];
	int length = snprintf(start, sizeof(start), "0x%" PRIx64 " : \"", address);
	const char *text = format->strings.length ? memmem(format->strings.bytes,
							   format->strings.length, start, length)
						  : NULL;

	if (!text)
		return false;
	text += length;
	end = memmem(text, end - text, "\"\n", 2) ?: end;
	*string = (struct slice){ text, end - text };
	return true;
}

/* "u8", "__s32", "uint64_t", "__be16" and their like. */
static unsigned int sized_type_bytes(const char *word, size_t length)
{
	static const char *const stems[] = { "u", "s", "be", "le", "int", "uint" };

	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		char *end;

		if (!text_starts_with(word, stems[i]))
			continue;

		unsigned long bits = strtoul(word + strlen(stems[i]), &end, 10);

		if ((bits == 8 || bits == 16 || bits == 32 || bits == 64) &&
		    (end == word + length || text_starts_with(end, "_t")))
			return bits / 8;
	}
	return 0;
}

unsigned int trace_type_bytes(const char *declaration, unsigned int long_bytes, bool *is_signed)
{
	unsigned int size_bytes = 0, longs = 0;
	size_t length;

	*is_signed = !strchr(declaration, '*');
	if (!*is_signed)
		return long_bytes;
	for (const char *word = declaration; *(word += strspn(word, " _[])")); word += length) {
		struct slice own = { word, length = strcspn(word, " [)") };

		if (sized_type_bytes(word, length)) {
			*is_signed = *word == 's' || *word == 'i';
			return sized_type_bytes(word, length);
		}
		*is_signed &= !equal_slice(own, slice_of("unsigned")) &&
			      !equal_slice(own, slice_of("size_t"));
		if (equal_slice(own, slice_of("char")))
			size_bytes = 1;
		else if (equal_slice(own, slice_of("short")))
			size_bytes = 2;
		else if (equal_slice(own, slice_of("long")) || equal_slice(own, slice_of("size_t")))
			size_bytes = longs++ ? 8 : long_bytes;
		else if (equal_slice(own, slice_of("int")) ||
			 equal_slice(own, slice_of("unsigned")))
			size_bytes = size_bytes ?: 4;
	}
	return size_bytes;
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

	unsigned long count = *end ? strtoul(end + 1, NULL, 10) : 0;

	*name = '\0';
	field->element_bytes = count ? field->size_bytes / count
				     : trace_type_bytes(declaration, sizeof(uint64_t), &(bool){ false }) ?: 1;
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

struct slice trace_field_text(const struct trace_field *field, struct cursor *raw)
{
	struct slice bytes = trace_field_bytes(field, raw);

	return (struct slice){ bytes.bytes, strnlen(bytes.bytes, bytes.length) };
}
