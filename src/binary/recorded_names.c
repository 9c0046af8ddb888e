#include "binary/recorded_names.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/elf/symbol_list.h"
#include "binary/internal.h"
#include "perfdata/meta.h"

const char *recorded_names_key(const struct binary *binary, char key[STORE_KEY_TEXT_BYTES])
{
	/* A module's start-up code is freed, and the next module may be put in its place. */
	if (binary->kind == BINARY_MODULE && !binary_get_options(binary)->is_imported) {
		snprintf(key, STORE_KEY_TEXT_BYTES, KERNEL_NAMES_KEY " %" PRIx64 " %s",
			 binary->key.start, binary->name);
		return key;
	}

	struct store_key stored =
		binary->kind == BINARY_JIT
			? store_key_jit_map(binary_get_options(binary)->recording_id,
					    binary->key.pid, 0)
			: locate_store_key(binary);

	return binary->key.in_kernel ? KERNEL_NAMES_KEY : store_key_format(&stored, key);
}

bool recorded_names_next(struct binary *binary, struct buffer *lines)
{
	const struct meta *meta = binary_get_options(binary)->names;
	const struct binary_part *part = &binary_get_options(binary)->part;
	char storage[STORE_KEY_TEXT_BYTES], with_boot[2 * STORE_KEY_TEXT_BYTES];
	size_t end_fact = meta ? meta->facts.count : 0;

	if (part->file && binary->kind == BINARY_JIT) {
		binary->recorded.next_fact = MAX(binary->recorded.next_fact, part->first_fact);
		end_fact = part->end_fact;
	}
	if (binary->recorded.next_fact >= end_fact)
		return false;

	const char *key = recorded_names_key(binary, storage);

	if (part->boot && binary->key.in_kernel) {
		snprintf(with_boot, sizeof(with_boot), BOOT_NAMES_PREFIX "%s", part->boot, key);
		key = with_boot;
	}

	size_t length = strlen(key);

	while (binary->recorded.next_fact < end_fact) {
		const struct meta_fact *fact = &meta->facts.items[binary->recorded.next_fact++];

		if (strncmp(fact->value, key, length) != 0 || fact->value[length] != '\n' ||
		    strcmp(fact->key, FACT_NAMES) != 0)
			continue;
		buffer_clear(lines);
		buffer_append_string(lines, fact->value + length + 1);
		return true;
	}
	return false;
}

static struct sonde_error *add_function(struct binary *binary, uint64_t start, uint64_t size_bytes,
					const char *name, uint16_t flags)
{
	struct symbol *symbol = arena_alloc(&binary->arena, sizeof(*symbol));
	const char *copy =
		!(flags & SYMBOL_UNNAMED) || !equal_string(name, "-")
			? arena_strdup(&binary->arena, name)
			: arena_printf(&binary->arena, UNNAMED_FORMAT, binary->name, start);

	if (!symbol || !copy)
		return error_no_memory();
	size_bytes = MIN(size_bytes, MIN(UINT32_MAX, UINT64_MAX - start));
	if (binary_get_options(binary)->is_imported || strstr(name, TWIN_SEPARATOR))
		flags |= SYMBOL_SHOWN;
	*symbol = (struct symbol){ start, copy, size_bytes, flags };
	binary->recorded.longest_bytes = MAX(binary->recorded.longest_bytes, size_bytes);
	return vec_push(&binary->recorded.functions, symbol);
}

static struct sonde_error *add_line(struct binary *binary, char *line)
{
	bool is_segment = text_starts_with(line, NAMES_SEGMENT_MARK);
	bool is_unnamed = text_starts_with(line, NAMES_UNNAMED_MARK);
	uint64_t start, size_bytes, address;

	if (equal_string(line, NAMES_OVERLOADED_MARK) && binary->recorded.functions.count)
		(*vec_last(&binary->recorded.functions))->flags |= SYMBOL_OVERLOADED;
	if (text_starts_with(line, NAMES_FILE_MARK) && binary->recorded.functions.count)
		return namesakes_add(&binary->namesakes, *vec_last(&binary->recorded.functions),
				     line + strlen(NAMES_FILE_MARK));
	if (text_starts_with(line, NAMES_BUILT_MARK))
		binary->recorded.built_realtime_ns =
			strtoull(line + strlen(NAMES_BUILT_MARK), NULL, 16);
	if (is_segment || is_unnamed)
		line = strchrnul(line, ' ');
	if (!symbol_list_take_hex(&line, &start) || !symbol_list_take_hex(&line, &size_bytes))
		return NULL;
	if (!is_segment)
		return add_function(binary, start, size_bytes, line,
				    is_unnamed ? SYMBOL_UNNAMED : 0);
	if (!symbol_list_take_hex(&line, &address))
		return NULL;
	return vec_push(&binary->recorded.segments,
			(struct elf_segment){ PT_LOAD, PF_X, start, address, size_bytes });
}

static int compare_starts(const void *left, const void *right)
{
	const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->size_bytes, a->size_bytes);
}

/* From a pipe, names keep coming between the samples. */
static struct sonde_error *read_new_facts(struct binary *binary)
{
	CLEANUP(buffer_free) struct buffer lines = { 0 };

	while (recorded_names_next(binary, &lines)) {
		char *next = lines.bytes.items, *end = next + lines.bytes.count;

		for (char *line; (line = symbol_list_take_line(&next, end));)
			TRY(add_line(binary, line));
	}
	return buffer_check(&lines);
}

static void catch_up(struct binary *binary)
{
	size_t count = binary->recorded.functions.count;

	notes_demote(binary_get_options(binary)->notes, read_new_facts(binary));
	if (binary->recorded.functions.count > count)
		vec_sort(&binary->recorded.functions, compare_starts);
}

bool recorded_names_exist(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);

	catch_up(binary);
	return binary->recorded.functions.count;
}

uint64_t recorded_names_built_realtime_ns(struct binary *binary)
{
	LOCK_SCOPE(&binary->lock);

	catch_up(binary);
	return binary->recorded.built_realtime_ns;
}

bool recorded_names_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
	LOCK_SCOPE(&binary->lock);

	catch_up(binary);
	vec_for_each (segment, &binary->recorded.segments) {
		if (offset - segment->offset < segment->file_bytes) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

const struct symbol *recorded_names_find(struct binary *binary, uint64_t address)
{
	const struct recorded_names *names = &binary->recorded;

	LOCK_SCOPE(&binary->lock);

	catch_up(binary);
	/* One function may lie inside another, and then the inner one comes later. */
	for (size_t past = PARTITION_POINT(i, names->functions.count,
					   names->functions.items[i]->start <= address);
	     past--;) {
		const struct symbol *function = names->functions.items[past];

		if (address - function->start < function->size_bytes)
			return function;
		if (address - function->start >= names->longest_bytes)
			break;
	}
	return NULL;
}

void recorded_names_narrow(struct binary *binary, struct gap *gap)
{
	const struct recorded_names *names = &binary->recorded;

	LOCK_SCOPE(&binary->lock);

	catch_up(binary);

	struct symbol *const *functions = names->functions.items;
	size_t past =
		PARTITION_POINT(i, names->functions.count, functions[i]->start <= gap->address);

	if (past < names->functions.count)
		gap_stop_at(gap, functions[past]->start);
	while (past-- && functions[past]->start + names->longest_bytes > gap->start)
		gap_stop_at(gap, functions[past]->start + functions[past]->size_bytes);
}

struct sonde_error *recorded_names_list(struct binary *binary, const char *name,
					symbol_vec *functions)
{
	CLEANUP(buffer_free) struct buffer scratch = { 0 };

	LOCK_SCOPE(&binary->lock);

	catch_up(binary);
	vec_for_each (function, &binary->recorded.functions)
		if (!name || symbol_is_called(*function, name, &scratch))
			TRY(vec_push(functions, *function));
	return buffer_check(&scratch);
}
