#include "runtime/v8/functions.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

/* Offsets that no symbol gives. */
enum {
	SCRIPT_SOURCE = 8,
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_ID = 64,
	DEBUG_INFO_SCRIPT = 24,
	/* In a SharedFunctionInfo, from its script. */
	SHARED_NUMBER = 20,
};

enum {
	/* Indexes of the words of a ScopeInfo, after its map. */
	SCOPE_LOCAL_COUNT = 2,
	SCOPE_FIXED_WORDS = 3,
	/* The names of this many locals are in one table, in place of a word each. */
	SCOPE_MANY_LOCALS = 75,
	MAX_NAME_LENGTH = 256,
	MAX_PARENTHESES = 64,
};

#define SEVERAL_DEFINITIONS UINT32_MAX

struct v8_script {
	const char *file, *module;
	/* Of each line but the first. They are unknown if the source could not be read. */
	u32_vec line_starts;
	bool has_lines;
	int32_t line_offset;
	/* From the hash of a name to where the function of that name starts. */
	struct index_map definitions;
};

static void script_free(struct v8_script *script)
{
	if (!script)
		return;
	vec_free(&script->line_starts);
	index_map_free(&script->definitions);
	free(script);
}
DEFINE_CLEANUP(struct v8_script, script_free)

void v8_functions_free(struct v8_functions *functions)
{
	map_for_each (entry, &functions->scripts)
		script_free(entry->value);
	v8_script_map_free(&functions->scripts);
	intern_table_free(&functions->names);
	*functions = (struct v8_functions){ functions->heap };
}

/* As much of a path as is the same wherever its package is installed. */
static const char *module_of(const char *path)
{
	const char *last = path_last_part(path), *root = NULL;

	if (text_starts_with(path, "node:"))
		return path;
	for (const char *next = path; (next = strstr(next, "/node_modules/")); next++)
		root = next + strlen("/node_modules/");
	if (root || last == path || !text_starts_with(last, "index."))
		return root ?: last;

	const char *folder = memrchr(path, '/', last - 1 - path);

	return folder ? folder + 1 : path;
}

/* An ES module is named by a URL. Changes @name in place. */
static const char *path_of(char *name)
{
	char *out = name;

	if (!text_starts_with(name, "file:///"))
		return name;
	for (const char *in = name + strlen("file://"); *in && *in != '?' && *in != '#'; in++) {
		if (*in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2])) {
			*out++ = (char)strtoul((char[]){ in[1], in[2], '\0' }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return name;
}

static struct sonde_error *find_lines(struct v8_script *script, const char *source, size_t length)
{
	bool has_returns = memchr(source, '\r', length);

	for (const char *next = source, *end = source + length; next < end; next++) {
		if (!has_returns && !(next = memchr(next, '\n', end - next)))
			break;
		if (*next == '\n' || (*next == '\r' && (next + 1 == end || next[1] != '\n')))
			TRY(vec_push(&script->line_starts, next + 1 - source));
	}
	return NULL;
}

/* Notes the name before the parameters at @start. */
static struct sonde_error *note_definition(struct v8_script *script, const char *source,
					   uint32_t start)
{
	const char *end = source + start, *name;
	struct index_map_entry *entry;
	bool is_new;

	end -= start && end[-1] == ' ';
	for (name = end; name > source && (isalnum((uint8_t)name[-1]) || name[-1] == '_' ||
					   name[-1] == '$' || name[-1] == '#');)
		name--;
	TRY(index_map_insert(&script->definitions, hash_bytes(name, end - name), &entry, &is_new));
	entry->value = is_new ? start : SEVERAL_DEFINITIONS;
	return NULL;
}

/*
 * Finds what looks like "name(...) {", so that which namesake runs first does not decide what each
 * is called. A mistake here only adds a place to a name, or leaves it to that order after all.
 */
static struct sonde_error *find_definitions(struct v8_script *script, const char *source,
					    size_t length)
{
	uint32_t open[MAX_PARENTHESES] = { 0 }, depth = 0;

	for (size_t i = 0; i + 2 < length; i++) {
		if (source[i] == '(')
			open[++depth % MAX_PARENTHESES] = i;
		if (source[i] != ')')
			continue;
		if (source[i + 1 + (source[i + 1] == ' ')] == '{')
			TRY(note_definition(script, source, open[depth % MAX_PARENTHESES]));
		depth--;
	}
	return NULL;
}

static struct sonde_error *load_script(struct v8_functions *functions,
				       const struct v8_object *source, const char *path,
				       struct v8_script *script)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };

	TRY(intern_string(&functions->names, path, &script->file));
	script->module = *path ? module_of(script->file) : "<eval>";
	script->has_lines = v8_read_source(functions->heap, source, &text);
	if (script->has_lines) {
		TRY(find_lines(script, text.bytes.items, text.bytes.count));
		TRY(find_definitions(script, text.bytes.items, text.bytes.count));
	}
	functions->size_bytes += sizeof(*script) + strlen(path) +
				 script->line_starts.capacity * sizeof(uint32_t) +
				 script->definitions.capacity * sizeof(struct index_map_entry);
	return NULL;
}

/* Yields null if it cannot be read just now. A script moves, so it is known by what it has. */
static struct sonde_error *find_script(struct v8_functions *functions, uint64_t pointer,
				       struct v8_witness *number, struct v8_script **result)
{
	struct v8_heap *heap = functions->heap;
	struct v8_object object = v8_read(heap, pointer);
	CLEANUP(buffer_free) struct buffer text = { 0 };

	*result = NULL;
	if (v8_is(heap, &object, V8_TYPE_DEBUG_INFO))
		object = v8_read(heap, v8_field(heap, &object, DEBUG_INFO_SCRIPT));
	if (!v8_is(heap, &object, V8_TYPE_SCRIPT))
		return NULL;

	struct v8_object name = v8_read(heap, v8_field(heap, &object, SCRIPT_NAME));
	struct v8_object source = v8_read(heap, v8_field(heap, &object, SCRIPT_SOURCE));

	if (name.type == V8_NO_TYPE || source.type == V8_NO_TYPE ||
	    !v8_read_text(heap, &name, MANAGED_MAX_TEXT_BYTES, &text))
		return NULL;

	*number = v8_witness_at(heap, &object, SCRIPT_ID + V8_INTEGER_OFFSET);

	uint64_t key = hash_combine(hash_string(buffer_string(&text)),
				    v8_field(heap, &object, SCRIPT_ID) | v8_string_length(&source));
	struct v8_script **known = v8_script_map_find(&functions->scripts, key);

	if (known) {
		*result = *known;
		return NULL;
	}

	CLEANUP(script_freep) struct v8_script *script = calloc(1, sizeof(*script));

	if (!script)
		return error_no_memory();
	script->line_offset = v8_integer(v8_field(heap, &object, SCRIPT_LINE_OFFSET));
	TRY(load_script(functions, &source, text.bytes.count ? path_of(text.bytes.items) : "",
			script));
	TRY(v8_script_map_set(&functions->scripts, key, script));
	*result = TAKE(script);
	return NULL;
}

/* Both count from 1. */
struct script_place {
	uint32_t line, column;
};

static struct script_place find_place(const struct v8_script *script, uint32_t offset)
{
	const uint32_t *starts = script->line_starts.items;
	size_t index = PARTITION_POINT(i, script->line_starts.count, starts[i] <= offset);

	return (struct script_place){ MAX((int64_t)index + 1 + script->line_offset, 1),
				      offset + 1 - (index ? starts[index - 1] : 0) };
}

static uint64_t scope_word(struct v8_heap *heap, const struct v8_object *scope, uint64_t index)
{
	return v8_field(heap, scope, (1 + index) * V8_WORD_BYTES);
}

/*
 * After its locals, the scope of a function has the name, a number, and the name that V8 inferred.
 * That of a script lacks the last. The function's extent follows, or else precedes the locals.
 */
static bool read_scope(struct v8_heap *heap, uint64_t pointer, struct v8_function *function,
		       struct buffer *name)
{
	struct v8_object scope = v8_read(heap, pointer);
	uint64_t first_local = heap->layout->at[V8_SCOPE_FIRST_LOCAL];
	uint64_t count = (uint32_t)v8_integer(scope_word(heap, &scope, SCOPE_LOCAL_COUNT));
	uint64_t index = first_local + count + (count < SCOPE_MANY_LOCALS ? count : 1);

	if (!v8_is(heap, &scope, V8_TYPE_SCOPE))
		return false;

	uint64_t names[] = { scope_word(heap, &scope, index), scope_word(heap, &scope, index + 2) };

	index = first_local > SCOPE_FIXED_WORDS ? SCOPE_FIXED_WORDS
						: index + 2 + v8_is_pointer(names[1]);
	function->start = MAX(v8_integer(scope_word(heap, &scope, index)), 0);
	/* A module may have no extent. */
	function->end = v8_integer(scope_word(heap, &scope, index + 1)) ?: INT32_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(names) && !name->bytes.count; i++) {
		struct v8_object string = v8_read(heap, names[i]);

		if (v8_is_pointer(names[i]) &&
		    (string.type == V8_NO_TYPE ||
		     !v8_read_text(heap, &string, MAX_NAME_LENGTH, name)))
			return false;
	}
	return true;
}

/* A function that has no name, or not one to itself in its script, is told by where it starts. */
static struct sonde_error *complete_name(struct v8_script *script, uint32_t start,
					 struct buffer *name)
{
	struct script_place place = find_place(script, start);
	struct index_map_entry *entry;
	bool is_new;

	if (!name->bytes.count) {
		buffer_append_string(name, start ? "<anonymous>" : "<top level>");
		if (!start)
			return NULL;
	} else {
		TRY(index_map_insert(&script->definitions,
				     hash_bytes(name->bytes.items, name->bytes.count), &entry,
				     &is_new));
		if (is_new)
			entry->value = start;
		if (entry->value == start)
			return NULL;
	}
	if (script->has_lines)
		buffer_printf(name, ":%u:%u", place.line, place.column);
	else
		buffer_printf(name, "@%u", start);
	return NULL;
}

struct sonde_error *v8_function_read(struct v8_functions *functions, uint64_t shared,
				     struct v8_function *function)
{
	struct v8_heap *heap = functions->heap;
	const uint32_t *at = heap->layout->at;
	struct v8_object object = v8_read(heap, shared);
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct v8_script *script;

	*function = (struct v8_function){
		.shared = object.address,
		.number = v8_witness_at(heap, &object, at[V8_SHARED_SCRIPT] + SHARED_NUMBER)
	};
	if (!v8_is(heap, &object, V8_TYPE_SHARED) ||
	    !read_scope(heap, v8_field(heap, &object, at[V8_SHARED_SCOPE]), function, &name))
		return NULL;
	TRY(find_script(functions, v8_field(heap, &object, at[V8_SHARED_SCRIPT]),
			&function->script_number, &script));
	if (!script)
		return NULL;
	function->script = script;
	TRY(complete_name(script, function->start, &name));
	TRY(buffer_check(&name));
	functions->size_bytes += name.bytes.count;
	return intern_string(&functions->names, buffer_string(&name), &function->name);
}

struct managed_frame v8_function_frame(const struct v8_function *function, uint32_t source_offset)
{
	const struct v8_script *script = function->script;
	bool has_line = script->has_lines && source_offset >= function->start &&
			source_offset <= function->end;

	return (struct managed_frame){ function->name, script->module, script->file,
				       has_line ? find_place(script, source_offset).line : 0 };
}
