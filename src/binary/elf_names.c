/* Names for the addresses of an ELF file: from its best symbol table, or else its unwind ranges. */
#include <inttypes.h>

#include "base/text.h"
#include "binary/elf/go_symbols.h"
#include "binary/elf/plt.h"
#include "binary/internal.h"

static struct sonde_error *open_frames(struct binary *binary)
{
	/* A damaged table costs only the grouping of stripped code, and the unwinder reports it. */
	for (enum frame_table table = 0; table < FRAME_TABLE_COUNT; table++)
		error_discard(frame_index_open(&binary->frames[table], binary->code, table));
	return NULL;
}

static bool find_unwind_range(struct binary *binary, uint64_t address, struct frame_entry *range)
{
	binary_load_once(binary, &binary->frames_once, open_frames);
	for (size_t i = 0; i < ARRAY_SIZE(binary->frames); i++)
		if (frame_index_find(&binary->frames[i], address, range))
			return true;
	return false;
}

/* A symbol with no size must not take in the stripped code that follows it. */
static void limit_labels(struct binary *binary)
{
	vec_for_each (symbol, &binary->symbols.table.symbols) {
		struct frame_entry range;

		if (symbol->standing != STANDING_LABEL)
			continue;
		if (find_unwind_range(binary, symbol->start, &range))
			symbol->size_bytes = MIN(symbol->size_bytes, range.end - symbol->start);
		else if (!binary->symbols.has_locals)
			symbol->size_bytes = 1;
	}
}

static struct sonde_error *harvest_table(struct binary *binary, struct elf_file *file,
					 uint32_t type)
{
	struct elf_symbols symbols;

	TRY(elf_symbols_open(file, type, &symbols));
	return elf_symbols_harvest(&symbols, binary->code, &binary->symbols);
}

static struct sonde_error *open_symbol_file(struct binary *binary)
{
	CLEANUP(found_file_close) struct found_file found = { 0 };
	CLEANUP(sonde_error_freep)
	struct sonde_error *error = debug_file_find(binary_file_search(binary), binary->found.fd,
						    binary->key.path, DEBUG_SYMBOLS, &found);

	/* Most installed binaries are stripped, so having no such file is not worth a warning. */
	binary->has_unfit_debug_file = error && sonde_error_code(error) != SONDE_ERROR_NOT_FOUND;
	if (error)
		return binary->has_unfit_debug_file ? TAKE(error) : NULL;
	return elf_file_from_fd(found.fd, found.path, &binary->symbol_file);
}

static struct sonde_error *harvest_full_table(struct binary *binary)
{
	if (elf_file_section_of_type(binary->code, SHT_SYMTAB))
		return harvest_table(binary, binary->code, SHT_SYMTAB);
	notes_demote(binary_get_options(binary)->notes, open_symbol_file(binary));
	if (binary->symbol_file)
		return harvest_table(binary, binary->symbol_file, SHT_SYMTAB);
	TRY(elf_open_mini_debug_info(binary->code, &binary->mini_debug_info));
	if (binary->mini_debug_info)
		return harvest_table(binary, binary->mini_debug_info, SHT_SYMTAB);
	return go_add_symbols(binary->code, &binary->symbols.table);
}

static bool was_cut(const struct elf_file *file)
{
	return file && mapped_file_was_cut(&file->mapping);
}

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
static bool may_be_folded(const struct binary *binary)
{
	return names_folding_linker(binary->code) || names_folding_linker(binary->symbol_file);
}

struct sonde_error *elf_names_load(struct binary *binary)
{
	struct notes *notes = binary_get_options(binary)->notes;

	notes_demote(notes, harvest_full_table(binary));
	/* A full table repeats the dynamic one, but MiniDebugInfo and `strip -K` leave it out. */
	if (binary->mini_debug_info || !binary->symbols.has_locals)
		notes_demote(notes, harvest_table(binary, binary->code, SHT_DYNSYM));
	notes_demote(notes, plt_add_symbols(binary->code, &binary->symbols.table));
	limit_labels(binary);
	binary->folding.is_possible = may_be_folded(binary);
	TRY(symbol_table_seal(&binary->symbols.markers));
	return symbol_table_seal(&binary->symbols.table);
}

static const struct symbol *name_range(struct binary *binary, const struct frame_entry *range)
{
	LOCK_SCOPE(&binary->lock);
	const struct symbol **known = symbol_map_find(&binary->unnamed, range->start);

	if (known)
		return *known;

	struct symbol *symbol = arena_alloc(&binary->arena, sizeof(*symbol));
	const char *name = arena_printf(&binary->arena, UNNAMED_FORMAT, binary->name, range->start);

	if (!symbol || !name ||
	    error_discard(symbol_map_set(&binary->unnamed, range->start, symbol)))
		return NULL;
	*symbol = (struct symbol){ range->start, name, MIN(range->end - range->start, UINT32_MAX),
				   SYMBOL_UNNAMED };
	return symbol;
}

const struct symbol *elf_names_find(struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&binary->symbols.table, address);
	struct frame_entry range;

	if (symbol && !symbol->name[0])
		symbol = NULL;
	if (was_cut(binary->code) || was_cut(binary->symbol_file)) {
		notes_warn(binary_get_options(binary)->notes,
			   "%s was truncated while it was being read, so some names are missing",
			   was_cut(binary->code) ? binary->code->path : binary->symbol_file->path);
		return NULL;
	}
	if (symbol && symbol->standing != STANDING_LABEL)
		return symbol;
	if (!find_unwind_range(binary, address, &range) || (symbol && range.start <= symbol->start))
		return symbol;
	return name_range(binary, &range);
}

void elf_names_narrow(struct binary *binary, struct gap *gap)
{
	symbol_table_narrow(&binary->symbols.table, gap);
	binary_load_once(binary, &binary->frames_once, open_frames);
	for (size_t i = 0; i < ARRAY_SIZE(binary->frames); i++)
		frame_index_narrow(&binary->frames[i], gap);
}
