/* Finding functions by address and by name, in whichever source of names a binary has. */
#include "base/text.h"
#include "binary/internal.h"
#include "binary/twins.h"

bool binary_address(struct binary *binary, uint64_t ip, uint64_t map_start, uint64_t map_offset,
		    uint64_t *address)
{
	if (binary->kind == BINARY_JIT) {
		*address = ip;
		return true;
	}

	struct elf_file *code = binary_code_file(binary);

	if (binary->key.in_kernel) {
		*address = ip - binary->slide;
		return true;
	}
	if (binary->listed && !code) {
		*address = simpleperf_names_address(binary->listed, ip, map_start, map_offset);
		return true;
	}
	/* Old kernels report the vdso's address as its offset. */
	*address = ip - map_start + (binary->kind == BINARY_VDSO ? 0 : map_offset);
	return code ? elf_file_address_of_offset(code, *address, address)
		    : recorded_names_address(binary, *address, address);
}

static bool is_named(const struct symbol *symbol)
{
	return symbol && !(symbol->flags & SYMBOL_UNNAMED);
}

/* The recorder may have had a debug file where this machine has only the stripped binary. */
static const struct symbol *prefer_recorded(struct binary *binary, uint64_t address,
					    const struct symbol *found)
{
	const struct symbol *recorded = binary->slide ? NULL : recorded_names_find(binary, address);

	if (found && !is_named(recorded))
		return found;
	if (is_named(recorded) && binary->code && !binary->key.in_kernel &&
	    !binary->has_unfit_debug_file)
		notes_warn(
			binary_get_options(binary)->notes,
			"cannot find the debug info that %s had when it was recorded\n" MISSING_DETAIL,
			binary->key.path);
	return recorded;
}

/* Code that a process has not named itself may have been inherited, and is as it was at the fork.
 */
static const struct symbol *find_in_jit(struct binary *binary, uint64_t address, uint64_t time_ns)
{
	struct jit_ancestor owner = { binary, time_ns };
	const struct symbol *symbol = NULL;

	while (owner.binary && !symbol) {
		binary_load_symbols(owner.binary);
		symbol = jit_find(owner.binary, address, owner.time_ns, &owner);
	}
	return symbol;
}

static const struct symbol *find_in_elf(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = elf_names_find(binary, address);

	return is_named(symbol) && symbol->standing != STANDING_LABEL ? twins_join(binary, symbol)
								      : symbol;
}

const struct symbol *binary_find_symbol(struct binary *binary, uint64_t address, uint64_t time_ns)
{
	if (binary->kind == BINARY_JIT)
		return find_in_jit(binary, address,
				   time_ns - binary_get_options(binary)->part.clock_offset_ns);
	binary_load_symbols(binary);

	const struct symbol *found = binary->code && binary->kind != BINARY_MODULE
					     ? find_in_elf(binary, address)
					     : symbol_table_find(&binary->symbols.table, address);

	if (!is_named(found) && binary_get_options(binary)->simpleperf && !binary->slide)
		return symbol_table_find(simpleperf_names(binary), address) ?: found;
	if (is_named(found) || !binary_get_options(binary)->names)
		return found;
	return prefer_recorded(binary, address, found);
}

bool binary_changes_over_time(struct binary *binary, uint64_t ip)
{
	if (binary->kind != BINARY_JIT || binary_get_options(binary)->live)
		return false;
	binary_load_symbols(binary);

	LOCK_SCOPE(&binary->lock);

	return jit_table_changes_at(&binary->jit.table, ip);
}

static struct sonde_error *list_functions(struct binary *binary, const char *name,
					  symbol_vec *functions)
{
	binary_load_symbols(binary);
	if (binary->kind == BINARY_JIT)
		return jit_list(binary, name, functions);
	if (!binary->symbols.table.symbols.count && binary->listed)
		return symbol_table_list(simpleperf_names(binary), name, functions);
	if (!binary->symbols.table.symbols.count)
		return recorded_names_list(binary, name, functions);

	/* Folded code is found by the first of its names. */
	const char *separator = name ? strstr(name, TWIN_SEPARATOR) : NULL;
	CLEANUP(freep) char *twin = separator ? strndup(name, separator - name) : NULL;
	size_t first = functions->count;

	TRY(symbol_table_list(&binary->symbols.table, twin ?: name, functions));
	for (size_t i = first; i < functions->count; i++)
		functions->items[i] = twins_join(binary, functions->items[i]);
	return NULL;
}

struct sonde_error *binary_list_functions(struct binary *binary, const char *name,
					  symbol_vec *functions)
{
	size_t kept = functions->count, length = name ? binary_length_without_file(name) : 0;

	TRY(list_functions(binary, name, functions));
	if (!name || !name[length] || functions->count > kept)
		return NULL;

	CLEANUP(freep) char *plain = strndup(name, length);
	CLEANUP(buffer_free) struct buffer shown = { 0 };

	TRY(plain ? list_functions(binary, plain, functions) : error_no_memory());
	for (size_t i = kept; i < functions->count; i++) {
		buffer_clear(&shown);
		binary_name_symbol(binary, functions->items[i], &shown);
		if (text_ends_with(buffer_string(&shown), name + length))
			functions->items[kept++] = functions->items[i];
	}
	functions->count = kept;
	return buffer_check(&shown);
}

struct cursor binary_symbol_code(struct binary *binary, const struct symbol *symbol)
{
	struct cursor code = cursor_over(NULL, 0);

	if (symbol->flags & SYMBOL_JIT) {
		const struct jit_code *jit = container_of(symbol, struct jit_code, symbol);

		if (jit->instructions)
			code = cursor_over(jit->instructions, symbol->size_bytes);
	} else if (binary_code_file(binary)) {
		code = elf_file_at_address(binary->code, symbol->start);
	}
	return cursor_split(&code, symbol->size_bytes);
}

enum code_state binary_code_state(struct binary *binary, uint64_t address, uint64_t *end)
{
	binary_load_symbols(binary);

	const struct symbol *marker = symbol_table_find(&binary->symbols.markers, address);
	const struct symbol *holder = marker ?: symbol_table_find(&binary->symbols.table, address);

	*end = holder ? holder->start + holder->size_bytes : UINT64_MAX;
	if (!marker)
		return holder && holder->flags & SYMBOL_THUMB ? CODE_THUMB : CODE_NATIVE;
	if (marker->name[1] == 't')
		return CODE_THUMB;
	return marker->name[1] == 'd' ? CODE_DATA : CODE_NATIVE;
}
