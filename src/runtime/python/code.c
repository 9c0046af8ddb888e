#include "runtime/python/code.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"

enum {
	/* A program that keeps making code starts afresh at this many. */
	MAX_CODES = 1 << 15,
	/*
	 * The names of a code object are read again when it has grown older by this share, in time
	 * or in samples. A thread that is kept waiting ages by the clock and gets no further.
	 */
	CHECKS_PER_AGE = 64,
	/* From 3.14, references carry a tag. */
	REFERENCE_TAG_MASK = 3,
	STRINGS_PER_CODE = 2,
};

/* A new code object at an old one's address nearly always differs in these. */
struct code_head {
	uint64_t name, file, lines, first_line;
};

struct python_code {
	struct code_head head;
	struct buffer name, file, lines;
	/* The end of @file. */
	const char *module;
	bool is_shim;
	/* From an offset in the bytecode to a frame's number. */
	struct index_map numbers;

	/* Even the strings may be made again where they were, so their content is checked too. */
	struct python_characters characters[STRINGS_PER_CODE];
	bool is_stale;
	uint64_t found_ns, checked_ns, sampled_ns;
	uint64_t sample_count, checked_count;
};

static void python_code_free(struct python_code *code)
{
	if (!code)
		return;
	buffer_free(&code->name);
	buffer_free(&code->file);
	buffer_free(&code->lines);
	index_map_free(&code->numbers);
	free(code);
}
DEFINE_CLEANUP(struct python_code, python_code_free)

void python_codes_free(struct python_codes *codes)
{
	map_for_each (entry, &codes->known)
		python_code_free(entry->value);
	python_code_map_free(&codes->known);
	vec_free(&codes->characters);
}

/* Distinct strings, which are read one behind the other. */
struct string_batch {
	struct iovec pieces[STRINGS_PER_CODE * PY_MAX_DOUBTED];
	size_t count, size_bytes;
};

/* Returns where the characters will be. Most functions share their file's name with another. */
static size_t place_in_batch(struct string_batch *batch, const struct python_characters *string)
{
	struct iovec piece = { (void *)(uintptr_t)string->address, string->size_bytes };
	size_t offset = 0;

	for (size_t i = 0; i < batch->count; offset += batch->pieces[i++].iov_len)
		if (!memcmp(&batch->pieces[i], &piece, sizeof(piece)))
			return offset;
	batch->pieces[batch->count++] = piece;
	batch->size_bytes += piece.iov_len;
	return offset;
}

/* A system call for each would cost more than all the rest of a walk. */
static void check_doubted(struct python_codes *codes, pid_t pid)
{
	size_t count = TAKE(codes->doubted_count), got_bytes = 0;
	size_t offsets[PY_MAX_DOUBTED][STRINGS_PER_CODE];
	struct string_batch batch = { .count = 0 };

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < STRINGS_PER_CODE; j++)
			offsets[i][j] = place_in_batch(&batch, &codes->doubted[i]->characters[j]);
	if (count && !error_discard(vec_reserve(&codes->characters, batch.size_bytes)))
		got_bytes = memory_read_pieces(&(struct memory){ pid }, batch.pieces, batch.count,
					       codes->characters.items, batch.size_bytes);
	for (size_t i = 0; i < count; i++) {
		struct python_code *code = codes->doubted[i];

		for (size_t j = 0; j < STRINGS_PER_CODE; j++) {
			const struct python_characters *string = &code->characters[j];

			code->is_stale |= offsets[i][j] + string->size_bytes > got_bytes ||
					  hash_bytes(codes->characters.items + offsets[i][j],
						     string->size_bytes) != string->hash;
		}
		codes->has_misnamed |= code->is_stale;
	}
}

bool python_codes_confirm(struct python_codes *codes, pid_t pid)
{
	check_doubted(codes, pid);
	return !TAKE(codes->has_misnamed);
}

static bool is_due_for_check(struct python_code *code, uint64_t time_ns)
{
	code->sample_count += time_ns != code->sampled_ns;
	code->sampled_ns = time_ns;
	if (time_ns <= code->checked_ns + (code->checked_ns - code->found_ns) / CHECKS_PER_AGE &&
	    code->sample_count <= code->checked_count + code->checked_count / CHECKS_PER_AGE)
		return false;
	code->checked_ns = time_ns;
	code->checked_count = code->sample_count;
	return true;
}

/* What follows the folder that packages are installed in. Null if @path is in none. */
static const char *find_installed_part(const char *path)
{
	const char *last = path_last_part(path), *part = NULL;

	for (const char *next = path; (next = strchr(next, '/')); next++)
		if (text_starts_with(next, "/site-packages/") ||
		    text_starts_with(next, "/dist-packages/") ||
		    (text_starts_with(next, "/python3.") && next < last - 1))
			part = strchr(next + 1, '/') + 1;
	return part;
}

/* The end of @path that spells the module @name, or null: a/b.py or a/b/__init__.py for a.b. */
static const char *find_imported_part(const char *path, const char *name)
{
	const char *ending = text_ends_with(path, "/__init__.py") ? "/__init__.py" : ".py";
	size_t length = strlen(name) + strlen(ending);

	if (strlen(path) < length || !text_ends_with(path, ending))
		return NULL;

	const char *part = path + strlen(path) - length;

	for (size_t i = 0; name[i]; i++)
		if (part[i] != (name[i] == '.' ? '/' : name[i]))
			return NULL;
	return part == path || part[-1] == '/' ? part : NULL;
}

/* As much of @path as is the same wherever its package lies. */
static const char *find_module(const struct python_layout *layout, pid_t pid, uint64_t frame,
			       const char *path)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	const char *last = path_last_part(path), *part = find_installed_part(path);

	if (!part && python_read_module_name(layout, pid, frame, &name))
		part = find_imported_part(path, buffer_string(&name));
	if (part || last == path || !text_starts_with(last, "__"))
		return part ?: last;

	const char *folder = memrchr(path, '/', last - 1 - path);

	return folder ? folder + 1 : path;
}

static bool load_code(const struct python_layout *layout, pid_t pid, uint64_t frame,
		      struct python_code *code)
{
	uint64_t qualified = layout->minor < 11 ? python_find_method_name(layout, pid, frame) : 0;
	struct memory memory = { pid };

	if (!python_read_string(layout, &memory, qualified ?: code->head.name, &code->name,
				&code->characters[0]) ||
	    !python_read_string(layout, &memory, code->head.file, &code->file,
				&code->characters[1]) ||
	    !python_read_bytes(layout, &memory, code->head.lines, &code->lines))
		return false;
	code->module = find_module(layout, pid, frame, buffer_string(&code->file));
	/* From 3.13, this checks what __init__() returns. Tracebacks leave it out too. */
	code->is_shim = equal_string(buffer_string(&code->file), "__init__") &&
			code->head.name == code->head.file;
	return true;
}

/* Yields null if there is no code object at @address. */
static struct sonde_error *find_code(struct python_codes *codes, struct snapshot *snapshot,
				     uint64_t frame, uint64_t address, uint64_t time_ns,
				     struct python_code **result)
{
	const uint32_t *at = codes->layout->at;
	struct code_head head = { snapshot_u64(snapshot, address + at[PY_CODE_NAME]),
				  snapshot_u64(snapshot, address + at[PY_CODE_FILE]),
				  snapshot_u64(snapshot, address + at[PY_CODE_LINES]),
				  snapshot_u32(snapshot, address + at[PY_CODE_FIRST_LINE]) };
	struct python_code **known = python_code_map_find(&codes->known, address);
	pid_t pid = snapshot->memory.pid;

	*result = NULL;
	if (snapshot->memory.errnum)
		return NULL;
	if (codes->doubted_count == PY_MAX_DOUBTED || codes->known.count == MAX_CODES)
		check_doubted(codes, pid);
	/* Within a walk the head stays as it is, so no doubted code is freed below. */
	if (known && !(*known)->is_stale && !memcmp(&(*known)->head, &head, sizeof(head))) {
		if (is_due_for_check(*known, time_ns))
			codes->doubted[codes->doubted_count++] = *known;
		*result = *known;
		return NULL;
	}
	if (known) {
		python_code_free(*known);
		python_code_map_remove(&codes->known, address);
	} else if (codes->known.count == MAX_CODES) {
		python_codes_free(codes);
	}

	CLEANUP(python_code_freep) struct python_code *code = malloc(sizeof(*code));

	if (!code)
		return error_no_memory();
	*code = (struct python_code){ head, .found_ns = time_ns, .checked_ns = time_ns,
				      .sampled_ns = time_ns };
	if (!load_code(codes->layout, pid, frame, code))
		return NULL;
	TRY(python_code_map_set(&codes->known, address, code));
	*result = TAKE(code);
	return NULL;
}

/* Negative before the first instruction. */
static int64_t read_offset(const struct python_layout *layout, struct snapshot *snapshot,
			   uint64_t frame, uint64_t code)
{
	const uint32_t *at = layout->at;
	uint64_t start = code + at[PY_CODE_BYTECODE];

	if (layout->minor < 11)
		return (int32_t)snapshot_u32(snapshot, frame + at[PY_FRAME_INSTRUCTION]) *
		       (layout->minor == 10 ? INT64_C(2) : 1);

	uint64_t copy =
		layout->has_bytecode_copies ? snapshot_u32(snapshot, frame + at[PY_FRAME_COPY]) : 0;

	/* The array starts with its size. */
	if (copy)
		start = snapshot_u64(snapshot, snapshot_u64(snapshot, code + at[PY_CODE_COPIES]) +
						       (1 + copy) * sizeof(start));
	return (int64_t)(snapshot_u64(snapshot, frame + at[PY_FRAME_INSTRUCTION]) - start);
}

struct sonde_error *python_name_frame(struct python_codes *codes, struct snapshot *snapshot,
				      uint64_t frame, uint64_t time_ns, uint32_t *number)
{
	const struct python_layout *layout = codes->layout;
	uint64_t address = snapshot_u64(snapshot, frame + layout->at[PY_FRAME_CODE]) &
			   ~(uint64_t)REFERENCE_TAG_MASK;
	struct python_code *code;

	TRY(find_code(codes, snapshot, frame, address, time_ns, &code));
	if (!code || code->is_shim) {
		*number = code ? PY_FRAME_HIDDEN : PY_FRAME_UNREADABLE;
		return NULL;
	}

	int64_t offset = read_offset(layout, snapshot, frame, address);
	const uint32_t *known = index_map_find(&code->numbers, offset);

	if (known) {
		*number = *known;
		return NULL;
	}

	const char *file = buffer_string(&code->file);
	struct cursor lines = cursor_over(code->lines.bytes.items, code->lines.bytes.count);
	uint32_t line =
		offset < 0 ? 0
			   : python_find_line(layout->minor, lines, code->head.first_line, offset);

	TRY(frame_table_add(codes->frames,
			    &(struct managed_frame){ buffer_string(&code->name), code->module, file,
						     line ?: code->head.first_line },
			    number));
	return index_map_set(&code->numbers, offset, *number);
}
