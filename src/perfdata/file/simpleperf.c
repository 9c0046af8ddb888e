#include "perfdata/file/simpleperf.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "perfdata/trace_format.h"

enum {
	SECTION_FILES = 128,
	SECTION_META_INFO = 129,
	/* The same as SECTION_FILES, as protocol buffers. */
	SECTION_FILES_2 = 132,
};

enum {
	RECORD_KALLSYMS = 32769,
	/* Each has a piece of a record that is too large for one. */
	RECORD_SPLIT = 32772,
	RECORD_SPLIT_END = 32773,
	RECORD_EVENT_IDS = 32774,
	RECORD_TRACEPOINT_FORMATS = 32777,
};

enum {
	MAX_JOINED_BYTES = 256 << 20
};

typedef VEC(struct meta_symbol) meta_symbol_vec;

/* A file that is being read. Its strings are the meta's already. */
struct draft {
	struct meta_file file;
	meta_symbol_vec symbols;
};

static void draft_free(struct draft *draft)
{
	vec_free(&draft->symbols);
}

static struct sonde_error *copy_text(struct meta *meta, const void *bytes, size_t size_bytes,
				     const char **text)
{
	*text = arena_strndup(&meta->arena, bytes, strnlen(bytes, size_bytes));
	return *text ? NULL : error_no_memory();
}

static struct sonde_error *take_string(struct meta *meta, struct cursor *cursor, const char **text)
{
	const char *string = cursor_string(cursor);

	return copy_text(meta, string, strlen(string), text);
}

static struct sonde_error *read_plain_file(struct meta *meta, struct cursor *entry,
					   struct draft *draft)
{
	struct meta_file *file = &draft->file;

	TRY(take_string(meta, entry, &file->path));
	file->kind = cursor_u32(entry);
	file->code_address = cursor_u64(entry);
	for (uint32_t left = cursor_u32(entry); left && !entry->failed; left--) {
		struct meta_symbol symbol = { cursor_u64(entry) };

		symbol.size_bytes = cursor_u32(entry);
		TRY(take_string(meta, entry, &symbol.name));
		TRY(vec_push(&draft->symbols, symbol));
	}
	if ((file->kind == META_FILE_ELF || file->kind == META_FILE_MODULE) && cursor_left(entry))
		file->code_offset = cursor_u64(entry);
	return NULL;
}

/* Of a protocol buffer. It has either a @value or a @content. */
struct field {
	uint64_t number, value;
	struct cursor content;
};

static bool next_field(struct cursor *message, struct field *field)
{
	enum {
		WIRE_VARINT = 0,
		WIRE_64_BITS = 1,
		WIRE_BYTES = 2,
		WIRE_32_BITS = 5
	};

	if (!cursor_left(message))
		return false;

	uint64_t tag = cursor_uleb128(message);

	*field = (struct field){ tag >> 3, .content = cursor_over(NULL, 0) };
	switch (tag & 7) {
	case WIRE_VARINT:
		field->value = cursor_uleb128(message);
		break;
	case WIRE_64_BITS:
		field->value = cursor_u64(message);
		break;
	case WIRE_BYTES:
		field->content = cursor_split(message, cursor_uleb128(message));
		break;
	case WIRE_32_BITS:
		field->value = cursor_u32(message);
		break;
	default:
		cursor_fail(message);
	}
	return !message->failed;
}

static struct sonde_error *read_encoded_symbol(struct meta *meta, struct cursor message,
					       meta_symbol_vec *symbols)
{
	enum {
		ADDRESS = 1,
		SIZE,
		NAME
	};
	struct meta_symbol symbol = { .name = "" };

	for (struct field field; next_field(&message, &field);) {
		if (field.number == ADDRESS)
			symbol.address = field.value;
		else if (field.number == SIZE)
			symbol.size_bytes = field.value;
		else if (field.number == NAME)
			TRY(copy_text(meta, field.content.next, cursor_left(&field.content),
				      &symbol.name));
	}
	TRY(cursor_check(&message, "a symbol"));
	return vec_push(symbols, symbol);
}

/* The details of an ELF file or a module. A field that is 0 is left out. */
static struct sonde_error *read_encoded_offset(struct cursor message, uint64_t *offset)
{
	*offset = 0;
	for (struct field field; next_field(&message, &field);)
		if (field.number == 1)
			*offset = field.value;
	return cursor_check(&message, "a file's offset");
}

static struct sonde_error *read_encoded_file(struct meta *meta, struct cursor *message,
					     struct draft *draft)
{
	enum {
		PATH = 1,
		KIND,
		CODE_ADDRESS,
		SYMBOL,
		ELF_DETAILS = 6,
		MODULE_DETAILS
	};
	struct meta_file *file = &draft->file;

	for (struct field field; next_field(message, &field);) {
		if (field.number == PATH)
			TRY(copy_text(meta, field.content.next, cursor_left(&field.content),
				      &file->path));
		else if (field.number == KIND)
			file->kind = field.value;
		else if (field.number == CODE_ADDRESS)
			file->code_address = field.value;
		else if (field.number == SYMBOL)
			TRY(read_encoded_symbol(meta, field.content, &draft->symbols));
		else if (field.number == ELF_DETAILS || field.number == MODULE_DETAILS)
			TRY(read_encoded_offset(field.content, &file->code_offset));
	}
	return NULL;
}

/* simpleperf copies ART's descriptions of compiled methods to files, and knows those by name. */
static const char *name_jit_cache(const char *path)
{
	if (strstr(path, "_jit_app_cache"))
		return "[JIT app cache]";
	if (strstr(path, "_jit_zygote_cache"))
		return "[JIT zygote cache]";
	return text_starts_with(path_last_part(path), "TemporaryFile-") ? "[JIT cache]" : NULL;
}

static struct sonde_error *add_file(struct meta *meta, struct draft *draft)
{
	struct meta_file *file = &draft->file;

	file->symbol_count = draft->symbols.count;
	if (file->symbol_count)
		file->symbols = arena_copy(&meta->arena, draft->symbols.items,
					   file->symbol_count * sizeof(*file->symbols));
	if (file->symbol_count && !file->symbols)
		return error_no_memory();
	if (file->kind == META_FILE_ELF)
		file->jit_cache = name_jit_cache(file->path);
	meta->has_java |= file->jit_cache || file->kind == META_FILE_DEX;
	return vec_push(&meta->files, *file);
}

static struct sonde_error *read_files(struct meta *meta, struct cursor *section, bool is_encoded)
{
	while (cursor_left(section)) {
		CLEANUP(draft_free)
		struct draft draft = { { .path = "", .code_offset = META_NO_OFFSET } };
		struct cursor entry = cursor_split(section, cursor_u32(section));

		TRY((is_encoded ? read_encoded_file : read_plain_file)(meta, &entry, &draft));
		TRY(cursor_check(&entry, "a file's symbols"));
		TRY(add_file(meta, &draft));
	}
	return NULL;
}

/* Each line is "NAME,TYPE,CONFIG". */
static struct sonde_error *name_events(struct meta *meta, const char *lines)
{
	char *rest = arena_strdup(&meta->arena, lines);

	if (!rest)
		return error_no_memory();
	for (char *line; (line = words_next(&rest, "\n"));) {
		const char *name = words_next(&line, ",");
		uint64_t type, config;

		if (!line || !*name || sscanf(line, "%" SCNu64 ",%" SCNu64, &type, &config) != 2)
			continue;
		vec_for_each (event, &meta->events)
			if (event->attr.type == type && event->attr.config == config)
				event->name = name;
	}
	return NULL;
}

static struct sonde_error *read_meta_info(struct meta *meta, struct cursor *section)
{
	while (cursor_left(section)) {
		const char *key = cursor_string(section);
		const char *value = cursor_string(section);

		if (equal_string(key, "event_type_info"))
			TRY(name_events(meta, value));
	}
	return NULL;
}

struct sonde_error *simpleperf_read_section(struct meta *meta, uint64_t feature,
					    struct cursor *section)
{
	if (feature != SECTION_META_INFO && feature != SECTION_FILES && feature != SECTION_FILES_2)
		return NULL;
	meta->is_from_simpleperf = true;
	return feature == SECTION_META_INFO ? read_meta_info(meta, section)
					    : read_files(meta, section, feature == SECTION_FILES_2);
}

/* Those of a CPU that came online during the recording. */
static struct sonde_error *read_event_ids(struct meta *meta, struct cursor *body)
{
	for (uint64_t left = cursor_u64(body); left && !body->failed; left--) {
		uint64_t event = cursor_u64(body);
		uint64_t id = cursor_u64(body);

		if (event >= meta->events.count)
			cursor_fail(body);
		if (!body->failed)
			TRY(meta_add_event_id(meta, event, id));
	}
	return NULL;
}

static struct sonde_error *copy_sized(struct meta *meta, struct cursor *body, const void **copy,
				      size_t *size_bytes)
{
	struct cursor content = cursor_split(body, cursor_u32(body));

	if (!cursor_left(&content))
		return NULL;
	*copy = arena_copy(&meta->arena, content.next, cursor_left(&content));
	*size_bytes = *copy ? cursor_left(&content) : 0;
	return *copy ? NULL : error_no_memory();
}

static struct sonde_error *read_body(struct meta *meta, uint32_t type, struct cursor body)
{
	/* The first of each stays, as other threads may be reading it. */
	if (type == RECORD_KALLSYMS && !meta->kallsyms)
		TRY(copy_sized(meta, &body, &meta->kallsyms, &meta->kallsyms_bytes));
	else if (type == RECORD_TRACEPOINT_FORMATS && !meta->tracing_data)
		TRY(copy_sized(meta, &body, &meta->tracing_data, &meta->tracing_data_bytes)
			    ?: trace_format_name_events(meta));
	else if (type == RECORD_EVENT_IDS)
		TRY(read_event_ids(meta, &body));
	return cursor_check(&body, "a record of simpleperf's");
}

static struct sonde_error *read_joined(struct meta *meta, bool swap)
{
	CLEANUP(buffer_free) struct buffer joined = TAKE(meta->split_record);
	struct cursor whole = cursor_over(joined.bytes.items, joined.bytes.count);

	TRY(buffer_check(&joined));
	whole.swap = swap;

	uint32_t type = cursor_u32(&whole);

	/* Its size. */
	cursor_u32(&whole);
	return read_body(meta, type, whole);
}

struct sonde_error *simpleperf_read_record(struct meta *meta, const struct record *record)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_SPLIT_END)
		return read_joined(meta, record->swap);
	if (record->type != RECORD_SPLIT)
		return read_body(meta, record->type, body);
	if (meta->split_record.bytes.count > MAX_JOINED_BYTES)
		return error_new(SONDE_ERROR_LIMIT, "a record of simpleperf's has more than %d MiB",
				 MAX_JOINED_BYTES >> 20);
	buffer_append(&meta->split_record, body.next, cursor_left(&body));
	return NULL;
}
