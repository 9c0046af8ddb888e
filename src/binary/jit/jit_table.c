#include "binary/jit/jit_table.h"

#include "base/text.h"
#include "binary/elf/symbol_list.h"
#include "os/jit_file.h"

enum {
	DUMP_MAGIC = 0x4a695444,
	DUMP_HAS_ARCH_TIMES = 1 << 0,
	DUMP_RECORD_HEADER_BYTES = 16,
	DUMP_CODE_LOAD = 0,
	DUMP_CODE_MOVE = 1,
};

static struct sonde_error *add_code(struct jit_table *table, uint64_t start, uint64_t size_bytes,
				    const char *name, uint64_t time_ns, const uint8_t *instructions)
{
	struct jit_code *code = arena_alloc(&table->arena, sizeof(*code));
	const char *copy = arena_strdup(&table->arena, name);

	if (!code || !copy)
		return error_no_memory();
	size_bytes = MIN(size_bytes, MIN(UINT32_MAX, UINT64_MAX - start));
	*code = (struct jit_code){
		{ start, copy, size_bytes, SYMBOL_JIT }, time_ns, table->codes.count, instructions
	};
	return vec_push(&table->codes, code);
}

/* A runtime writes both files in one order, and the jitdump has exact times and the code. */
static bool repeats_dump(struct jit_table *table, uint64_t start)
{
	uint32_t *count = index_map_find(&table->unrepeated, start);

	if (!count || !*count)
		return false;
	--*count;
	return true;
}

struct sonde_error *jit_table_add_map(struct jit_table *table, char *text, size_t length)
{
	char *end = text + length;
	uint64_t time_ns = 0;

	if (text_starts_with(text, "\xef\xbb\xbf"))
		text += 3;
	for (char *line; (line = symbol_list_take_line(&text, end));) {
		uint64_t start, size_bytes;

		if (symbol_list_take_hex(&line, &start) &&
		    symbol_list_take_hex(&line, &size_bytes)) {
			if (!repeats_dump(table, start))
				TRY(add_code(table, start, size_bytes, line, time_ns, NULL));
		} else if (text_starts_with(line, JIT_MAP_TIME_MARK)) {
			time_ns = strtoull(line + strlen(JIT_MAP_TIME_MARK), NULL, 16);
		}
	}
	return NULL;
}

static struct sonde_error *expect_in_map(struct jit_table *table, uint64_t start)
{
	struct index_map_entry *count;

	TRY(index_map_insert(&table->unrepeated, start, &count, NULL));
	count->value++;
	return NULL;
}

/* @loaded leads from the dump's own numbers for codes to places in the table. */
static struct sonde_error *add_load(struct jit_table *table, struct cursor record, uint64_t time_ns,
				    struct index_map *loaded)
{
	cursor_array(&record, 2, sizeof(uint64_t)); /* PID, TID, and the address once more. */
	uint64_t start = cursor_u64(&record);
	uint64_t size_bytes = cursor_u64(&record);
	uint64_t number = cursor_u64(&record);
	const char *name = cursor_string(&record);

	TRY(cursor_check(&record, "a record"));
	TRY(add_code(table, start, size_bytes, name, time_ns, cursor_bytes(&record, size_bytes)));
	TRY(expect_in_map(table, start));
	return index_map_set(loaded, number, table->codes.count - 1);
}

static struct sonde_error *add_move(struct jit_table *table, struct cursor record, uint64_t time_ns,
				    struct index_map *loaded)
{
	cursor_array(&record, 3, sizeof(uint64_t)); /* As for a load, then the old address. */
	uint64_t start = cursor_u64(&record);

	cursor_u64(&record);
	const uint32_t *place = index_map_find(loaded, cursor_u64(&record));

	TRY(cursor_check(&record, "a record"));
	if (!place)
		return NULL;

	const struct jit_code *old = table->codes.items[*place];

	TRY(expect_in_map(table, start));
	return add_code(table, start, old->symbol.size_bytes, old->symbol.name, time_ns,
			old->instructions);
}

struct sonde_error *jit_table_add_dump(struct jit_table *table, struct cursor dump,
				       bool monotonic_times)
{
	CLEANUP(index_map_free) struct index_map loaded = { 0 };
	struct cursor header = dump;
	uint32_t magic = cursor_u32(&header);

	if (magic != DUMP_MAGIC && magic != bswap_32(DUMP_MAGIC))
		return error_new(SONDE_ERROR_FORMAT, "not a jitdump file");
	header.swap = dump.swap = magic != DUMP_MAGIC;
	cursor_u32(&header);
	cursor_bytes(&dump, cursor_u32(&header));
	cursor_bytes(&header, 3 * sizeof(uint32_t) + sizeof(uint64_t)); /* Machine, PID, time. */

	bool use_times = !(cursor_u64(&header) & DUMP_HAS_ARCH_TIMES) && monotonic_times;

	/* A runtime that was killed, or still runs, has left its last record unfinished. */
	while (cursor_left(&dump) >= DUMP_RECORD_HEADER_BYTES) {
		uint32_t type = cursor_u32(&dump), size_bytes = cursor_u32(&dump);
		uint64_t time_ns = cursor_u64(&dump) * use_times;

		if (size_bytes < DUMP_RECORD_HEADER_BYTES)
			cursor_fail(&dump);
		TRY(cursor_check(&dump, "a record"));

		struct cursor record = cursor_split(&dump, size_bytes - DUMP_RECORD_HEADER_BYTES);

		if (type == DUMP_CODE_LOAD && !record.failed)
			TRY(add_load(table, record, time_ns, &loaded));
		if (type == DUMP_CODE_MOVE && !record.failed)
			TRY(add_move(table, record, time_ns, &loaded));
	}
	return cursor_check(&header, "the header");
}

static int compare_ranges(const struct jit_code *a, const struct jit_code *b)
{
	return COMPARE(a->symbol.start, b->symbol.start)
		       ?: COMPARE(a->symbol.size_bytes, b->symbol.size_bytes);
}

static int compare_ages(const struct jit_code *a, const struct jit_code *b)
{
	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->sequence, b->sequence);
}

static int compare_codes(const void *left, const void *right)
{
	const struct jit_code *a = *(struct jit_code *const *)left;
	const struct jit_code *b = *(struct jit_code *const *)right;

	return compare_ranges(a, b) ?: compare_ages(a, b);
}

struct sonde_error *jit_table_seal(struct jit_table *table)
{
	uint64_t reach = 0;

	vec_sort(&table->codes, compare_codes);
	TRY(vec_resize(&table->reaches, table->codes.count));
	for (size_t i = 0; i < table->codes.count; i++) {
		const struct symbol *symbol = &table->codes.items[i]->symbol;

		reach = MAX(reach, symbol->start + symbol->size_bytes);
		table->reaches.items[i] = reach;
	}
	return NULL;
}

/*
 * The newest code that was there by @time_ns. Failing that, the first to come later, since a
 * runtime may write its names after their code has begun to run.
 */
static bool is_likelier(const struct jit_code *a, const struct jit_code *b, uint64_t time_ns)
{
	bool a_came = a->time_ns <= time_ns, b_came = b->time_ns <= time_ns;

	if (a_came != b_came)
		return a_came;
	return a_came ? compare_ages(a, b) > 0 : compare_ages(a, b) < 0;
}

struct search {
	uint64_t time_ns;
	const struct jit_code *best;
	bool ambiguous;
};

static void consider(struct search *search, const struct jit_code *code)
{
	const struct jit_code *best = search->best;
	bool is_tie = best && best->time_ns == code->time_ns;

	if (is_tie && strcmp(best->symbol.name, code->symbol.name) != 0)
		search->ambiguous = true;
	if (!best || is_likelier(code, best, search->time_ns)) {
		search->best = code;
		search->ambiguous &= is_tie;
	}
}

const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns, bool *ambiguous)
{
	struct jit_code *const *codes = table->codes.items;
	struct search search = { .time_ns = time_ns };
	size_t past = PARTITION_POINT(i, table->reaches.count, codes[i]->symbol.start <= address);

	/* One range may have been used any number of times, so each is searched and not scanned. */
	for (size_t first; past && table->reaches.items[past - 1] > address; past = first) {
		const struct jit_code *last = codes[past - 1];

		first = PARTITION_POINT(i, past, compare_ranges(codes[i], last) < 0);
		if (address - last->symbol.start >= last->symbol.size_bytes)
			continue;

		size_t came =
			PARTITION_POINT(i, past - first, codes[first + i]->time_ns <= time_ns);

		consider(&search, codes[first + MAX(came, 1) - 1]);
		if (came > 1)
			consider(&search, codes[first + came - 2]);
	}
	*ambiguous = search.ambiguous;
	return search.best;
}

bool jit_table_changes_at(const struct jit_table *table, uint64_t address)
{
	bool ambiguous;

	return jit_table_find(table, address, 0, &ambiguous) !=
	       jit_table_find(table, address, UINT64_MAX, &ambiguous);
}

void jit_table_free(struct jit_table *table)
{
	vec_free(&table->codes);
	vec_free(&table->reaches);
	index_map_free(&table->unrepeated);
	arena_free(&table->arena);
}
