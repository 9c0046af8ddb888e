/*
 * Twins are functions with identical code, of which the linker has kept one copy. In a symbol table
 * they look like aliases, which are names of one function, so the two are told apart by the linker,
 * the debug info and, failing that, the names.
 */
#include "arch/arch.h"
#include "base/text.h"
#include "binary/internal.h"

enum {
	/* A small function can have thousands of twins. */
	MOST_NAMES_SHOWN = 8,
	/* For those who must not wait, no more debug info than this is read. */
	QUICK_DEBUG_BYTES = 8 << 20,
	/* What arch_unwind.decode_call reads. */
	CALL_BYTES = 8,
};

struct twin {
	struct symbol symbol;
	const char *shown;
};

struct folded_code {
	struct symbol symbol;
	const struct twin *twins;
	size_t twin_count;
};

typedef VEC(struct twin) twin_vec;

static bool names_folding_linker(struct elf_file *file)
{
	const struct elf_section *section = elf_file_section(file, ".comment");
	struct cursor comments;

	if (elf_file_section(file, ".note.gnu.gold-version"))
		return true;
	if (!section || error_discard(elf_file_read_section(file, section, &comments)))
		return false;
	while (cursor_left(&comments)) {
		const char *comment = cursor_string(&comments);

		if (text_starts_with(comment, "Linker: ") || text_starts_with(comment, "mold "))
			return true;
	}
	return false;
}

/* GNU ld folds nothing, and is the only linker that does not sign its work. */
bool twins_are_possible(const struct binary *binary)
{
	return names_folding_linker(binary->code) || names_folding_linker(binary->symbol_file);
}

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

/* The name that debug info would have: without ".constprop.0" or a version. */
static struct slice source_name(const struct symbol *symbol)
{
	return (struct slice){ symbol->name, strcspn(symbol->name, ".@") };
}

/* rustc merges identical functions itself, whatever the linker. Its older names end in a hash. */
static bool is_rust(const struct symbol *symbol)
{
	const size_t hash_length = strlen("17h0123456789abcdefE");
	size_t length = source_name(symbol).length;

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
	return slice_map_find(&binary->folding.definitions.ids, source_name(symbol));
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

static struct sonde_error *find_callee(struct binary *caller, uint64_t return_address,
				       const char **callee)
{
	LOCK_SCOPE(&caller->folding.lock);

	TRY(open_source(caller));
	return caller->folding.source
		       ? source_find_callee(caller->folding.source, return_address, callee)
		       : NULL;
}

/* The PLT stub that is called just before @return_address, or null. */
static const struct symbol *find_stub(struct binary *caller, uint64_t return_address)
{
	const struct elf_file *file = binary_code_file(caller);
	const struct arch *arch =
		file ? arch_from_elf(file->machine, file->is_64_bit, false) : NULL;
	const struct symbol *function = binary_find_symbol(caller, return_address - 1, 0);
	struct arch_call call;

	if (!arch || !arch->unwind || !function)
		return NULL;

	struct cursor code = elf_file_at_address(file, return_address - CALL_BYTES);
	const uint8_t *before = cursor_bytes(&code, CALL_BYTES);

	if (!before ||
	    !arch->unwind->decode_call(before, !!(function->flags & SYMBOL_THUMB), &call) ||
	    !call.is_direct)
		return NULL;

	const struct symbol *callee =
		binary_find_symbol(caller, return_address + call.displacement, 0);

	return callee && callee->flags & SYMBOL_PLT ? callee : NULL;
}

/* GCC's debug info has only the plain name of a C++ function that is private to its file. */
static bool is_called(const struct twin *twin, const char *callee)
{
	size_t length = strcspn(callee, "@"), shown_length = strlen(twin->shown);

	if (equal_slice(source_name(&twin->symbol), (struct slice){ callee, length }))
		return true;
	if (length > shown_length || !text_ends_with(twin->shown, callee))
		return false;
	return length == shown_length || twin->shown[shown_length - length - 1] == ':';
}

const struct symbol *binary_choose_twin(const struct symbol *folded, struct binary *caller,
					uint64_t return_address)
{
	const struct folded_code *code = container_of(folded, struct folded_code, symbol);
	const struct twin *chosen = NULL;
	const struct symbol *stub = find_stub(caller, return_address);
	const char *callee = stub ? stub->name : NULL;

	if (!stub)
		notes_demote(binary_get_options(caller)->notes,
			     find_callee(caller, return_address, &callee));
	for (const struct twin *twin = code->twins; callee && twin < code->twins + code->twin_count;
	     twin++) {
		if (!is_called(twin, callee))
			continue;
		if (chosen && compare_twins(chosen, twin) != 0)
			return folded;
		chosen = chosen ?: twin;
	}
	return chosen ? &chosen->symbol : folded;
}

void twins_free(struct folding *folding)
{
	symbol_map_free(&folding->shown);
	source_close(folding->source);
	intern_table_free(&folding->definitions);
	arena_free(&folding->arena);
}
