#include "binary/twins.h"

#include "base/text.h"

enum {
	/* A small function can have thousands of twins. */
	MOST_NAMES_SHOWN = 8,
	/* For those who must not wait, no more debug info than this is read. */
	QUICK_DEBUG_BYTES = 8 << 20,
};

typedef VEC(struct twin) twin_vec;

/* Leaves the source null if there is none. */
static struct sonde_error *open_source(struct binary *binary)
{
	struct folding *folding = &binary->folding;

	if (folding->has_opened_source)
		return NULL;
	folding->has_opened_source = true;

	const struct elf_section *info = elf_file_section(binary_debug_file(binary), ".debug_info");

	if (!info || (binary_get_options(binary)->offline && info->size_bytes > QUICK_DEBUG_BYTES))
		return NULL;
	return binary_open_source(binary, SOURCE_FUNCTIONS, 1, &folding->source);
}

static struct sonde_error *list_definitions(struct binary *binary)
{
	struct folding *folding = &binary->folding;

	if (folding->has_listed_definitions)
		return NULL;
	folding->has_listed_definitions = true;
	TRY(open_source(binary));
	return folding->source ? source_list_definitions(folding->source, &folding->definitions)
			       : NULL;
}

/* rustc merges identical functions itself, whatever the linker. Its older names end in a hash. */
static bool is_rust(const struct symbol *symbol)
{
	const size_t hash_length = strlen("17h0123456789abcdefE");
	size_t length = twins_source_name(symbol).length;

	return text_starts_with(symbol->name, "_R") ||
	       (text_starts_with(symbol->name, "_ZN") && length > hash_length &&
		text_starts_with(symbol->name + length - hash_length, "17h"));
}

static bool is_mangled(const struct symbol *symbol)
{
	return text_starts_with(symbol->name, "_Z") || text_starts_with(symbol->name, "_R");
}

static bool is_defined(const struct binary *binary, const struct symbol *symbol)
{
	return slice_map_find(&binary->folding.definitions.ids, twins_source_name(symbol));
}

/* Libraries make their aliases weak or reserved. */
static bool looks_like_alias(const struct symbol *symbol)
{
	return symbol->standing == STANDING_WEAK || symbol->standing == STANDING_OLD_VERSION ||
	       symbol->name[0] == '_';
}

static int compare_twins(const void *left, const void *right)
{
	const struct twin *a = left, *b = right;

	return strcmp(a->shown, b->shown);
}

static struct sonde_error *add_twin(struct binary *binary, struct symbol symbol, twin_vec *twins)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };

	binary_name_symbol(binary, &symbol, &name);
	TRY(buffer_check(&name));
	symbol.flags |= SYMBOL_TWIN;

	const char *shown = arena_strdup(&binary->folding.arena, buffer_string(&name));

	return shown ? vec_push(twins, (struct twin){ symbol, shown }) : error_no_memory();
}

/* Yields those of the @count symbols from @best on that are functions in their own right. */
static struct sonde_error *find_twins(struct binary *binary, const struct symbol *best,
				      size_t count, twin_vec *twins)
{
	bool has_debug_info = false;

	for (const struct symbol *symbol = best; symbol < best + count; symbol++) {
		if (!is_mangled(symbol))
			TRY(list_definitions(binary));
		has_debug_info |= is_defined(binary, symbol);
	}
	for (const struct symbol *symbol = best; symbol < best + count; symbol++) {
		if (symbol->size_bytes != best->size_bytes || symbol->flags & SYMBOL_DATA ||
		    symbol->standing >= STANDING_RESOLVER || strstr(symbol->name, ".localalias"))
			continue;
		if (is_mangled(symbol) ||
		    (has_debug_info ? is_defined(binary, symbol) : !looks_like_alias(symbol)))
			TRY(add_twin(binary, *symbol, twins));
	}
	vec_sort(twins, compare_twins);
	return NULL;
}

/* Returns how many differ. The variants of one constructor do not. */
static size_t join_names(const twin_vec *twins, struct buffer *joined)
{
	size_t distinct = 0;

	vec_for_each (twin, twins)
		if ((!distinct || compare_twins(twin - 1, twin) != 0) &&
		    distinct++ < MOST_NAMES_SHOWN)
			buffer_printf(joined, "%s%s", distinct > 1 ? TWIN_SEPARATOR : "",
				      twin->shown);
	if (distinct > MOST_NAMES_SHOWN)
		buffer_printf(joined, TWIN_SEPARATOR "%zu more", distinct - MOST_NAMES_SHOWN);
	return distinct;
}

static struct sonde_error *join(struct binary *binary, size_t count, const struct symbol **symbol)
{
	struct arena *arena = &binary->folding.arena;
	CLEANUP(vec_free) twin_vec twins = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };

	TRY(find_twins(binary, *symbol, count, &twins));
	if (join_names(&twins, &name) < 2)
		return NULL;
	TRY(buffer_check(&name));

	struct folded_code *code = arena_alloc(arena, sizeof(*code));

	if (!code)
		return error_no_memory();
	*code = (struct folded_code){
		**symbol, arena_copy(arena, twins.items, twins.count * sizeof(*twins.items)),
		twins.count
	};
	code->symbol.name = arena_strdup(arena, buffer_string(&name));
	code->symbol.flags |= SYMBOL_FOLDED | SYMBOL_SHOWN;
	if (!code->twins || !code->symbol.name)
		return error_no_memory();
	*symbol = &code->symbol;
	return NULL;
}

const struct symbol *twins_join(struct binary *binary, const struct symbol *symbol)
{
	struct folding *folding = &binary->folding;

	if (symbol->flags & SYMBOL_DATA)
		return symbol;

	size_t count = symbol_table_count_aliases(&binary->symbols.table, symbol);
	uintptr_t key = (uintptr_t)symbol;

	if (count == 1 || !(folding->is_possible || is_rust(symbol)))
		return symbol;

	LOCK_SCOPE(&folding->lock);
	const struct symbol **known = symbol_map_find(&folding->shown, key);

	if (known)
		return *known;
	notes_demote(binary_get_options(binary)->notes,
		     join(binary, count, &symbol) ?: symbol_map_set(&folding->shown, key, symbol));
	return symbol;
}

struct sonde_error *twins_find_callee(struct binary *caller, uint64_t return_address,
				      const char **callee)
{
	LOCK_SCOPE(&caller->folding.lock);

	TRY(open_source(caller));
	return caller->folding.source
		       ? source_find_callee(caller->folding.source, return_address, callee)
		       : NULL;
}

void twins_free(struct folding *folding)
{
	symbol_map_free(&folding->shown);
	source_close(folding->source);
	intern_table_free(&folding->definitions);
	arena_free(&folding->arena);
}
