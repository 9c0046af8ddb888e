#include "binary/elf/elf_symbols.h"

#include <lzma.h>

#include "base/text.h"

enum {
	VERSION_HIDDEN = 0x8000,
	MAX_MINI_DEBUG_INFO_BYTES = 256 << 20,
	INFLATE_STEP_BYTES = 256 << 10,
};

static size_t entry_bytes(const struct elf_file *file)
{
	return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct cursor at_dynamic_tag(const struct elf_file *file, uint64_t wanted)
{
	const struct elf_segment *dynamic = elf_file_segment(file, PT_DYNAMIC);
	struct cursor entries = cursor_at(&file->content, dynamic ? dynamic->offset : UINT64_MAX);

	for (;;) {
		uint64_t tag = elf_file_word(file, &entries);
		uint64_t value = elf_file_word(file, &entries);

		if (tag == wanted)
			return elf_file_at_address(file, value);
		if (tag == DT_NULL) {
			cursor_fail(&entries);
			return entries;
		}
	}
}

/* The GNU hash table does not count the symbols, but its last chain ends with the last of them. */
static uint64_t count_by_gnu_hash(const struct elf_file *file, struct cursor table)
{
	uint32_t buckets = cursor_u32(&table);
	uint32_t first_hashed = cursor_u32(&table);
	uint32_t filter_words = cursor_u32(&table);
	uint64_t last = 0;

	cursor_u32(&table);
	cursor_array(&table, filter_words, file->is_64_bit ? 8 : 4);
	for (uint32_t i = 0; i < buckets && !table.failed; i++) {
		uint32_t first_in_chain = cursor_u32(&table);

		last = MAX(last, first_in_chain);
	}
	if (last < first_hashed)
		return 0;
	cursor_array(&table, last - first_hashed, sizeof(uint32_t));
	while (!(cursor_u32(&table) & 1) && !table.failed)
		last++;
	return table.failed ? 0 : last + 1;
}

/* Finds the dynamic symbols as the loader does, for a file that has lost its section headers. */
static void open_by_segments(const struct elf_file *file, struct elf_symbols *symbols)
{
	struct cursor hash = at_dynamic_tag(file, DT_HASH);

	cursor_u32(&hash);
	uint64_t count =
		cursor_u32(&hash) ?: count_by_gnu_hash(file, at_dynamic_tag(file, DT_GNU_HASH));

	symbols->entries = at_dynamic_tag(file, DT_SYMTAB);
	symbols->names = at_dynamic_tag(file, DT_STRTAB);
	symbols->versions = at_dynamic_tag(file, DT_VERSYM);
	symbols->count = MIN(count, cursor_left(&symbols->entries) / entry_bytes(file));
}

static struct sonde_error *open_by_section(struct elf_file *file, const struct elf_section *section,
					   struct elf_symbols *symbols)
{
	if (section->link >= file->sections.count)
		return error_new(SONDE_ERROR_FORMAT, "section %s of %s has no string table",
				 section->name, file->path);
	TRY(elf_file_read_section(file, section, &symbols->entries));
	TRY(elf_file_read_section(file, &file->sections.items[section->link], &symbols->names));
	vec_for_each (other, &file->sections) {
		if (other->link != (size_t)(section - file->sections.items))
			continue;
		if (other->type == SHT_GNU_versym)
			TRY(elf_file_read_section(file, other, &symbols->versions));
		if (other->type == SHT_SYMTAB_SHNDX)
			TRY(elf_file_read_section(file, other, &symbols->wide_sections));
	}
	symbols->count = cursor_left(&symbols->entries) / entry_bytes(file);
	return NULL;
}

struct sonde_error *elf_symbols_open(struct elf_file *file, uint32_t type,
				     struct elf_symbols *symbols)
{
	const struct elf_section *section = elf_file_section_of_type(file, type);
	struct cursor none = cursor_over(NULL, 0);

	*symbols = (struct elf_symbols){ file, 0, none, none, none, none };
	if (section)
		TRY(open_by_section(file, section, symbols));
	else if (type == SHT_DYNSYM && !file->sections.count)
		open_by_segments(file, symbols);

	/* With a terminator at the table's end, no name need be looked at until it is wanted. */
	while (cursor_left(&symbols->names) && symbols->names.end[-1])
		symbols->names.end--;
	return NULL;
}

static struct cursor item_at(struct cursor array, size_t index, size_t item_bytes)
{
	cursor_array(&array, index, item_bytes);
	return array;
}

static inline struct elf_symbol read_symbol(const struct elf_symbols *symbols, size_t index)
{
	struct cursor entry = item_at(symbols->entries, index, entry_bytes(symbols->file));
	struct cursor version = item_at(symbols->versions, index, sizeof(Elf32_Versym));
	struct elf_symbol symbol = { .name = "" };
	uint32_t name = cursor_u32(&entry);

	if (!symbols->file->is_64_bit) {
		symbol.value = cursor_u32(&entry);
		symbol.size_bytes = cursor_u32(&entry);
	}
	uint8_t info = cursor_u8(&entry);

	cursor_u8(&entry);
	symbol.section = cursor_u16(&entry);
	if (symbols->file->is_64_bit) {
		symbol.value = cursor_u64(&entry);
		symbol.size_bytes = cursor_u64(&entry);
	}
	if (symbol.section == SHN_XINDEX) {
		struct cursor wide = item_at(symbols->wide_sections, index, sizeof(Elf32_Word));

		symbol.section = cursor_u32(&wide);
	} else if (symbol.section >= SHN_LORESERVE) {
		symbol.section = SHN_UNDEF;
	}
	if (name < cursor_left(&symbols->names))
		symbol.name = (const char *)symbols->names.next + name;
	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	symbol.old_version = cursor_u16(&version) & VERSION_HIDDEN;
	return symbol;
}

struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
	return read_symbol(symbols, index);
}

static enum symbol_standing standing_of(const struct elf_symbol *symbol)
{
	if (!symbol->size_bytes)
		return STANDING_LABEL;
	if (symbol->type == STT_GNU_IFUNC)
		return STANDING_RESOLVER;
	if (symbol->binding == STB_LOCAL)
		return STANDING_LOCAL;
	if (symbol->old_version)
		return STANDING_OLD_VERSION;
	return symbol->binding == STB_WEAK ? STANDING_WEAK : STANDING_GLOBAL;
}

/* Linkers name their own stubs each in their own way, or not at all; plt.c names them all alike. */
static bool is_linker_stub(const struct elf_symbol *entry, const struct elf_section *section)
{
	return entry->binding == STB_LOCAL && text_starts_with(section->name, ".plt");
}

/* Gives a symbol with no size the rest of its section. False for one that names no code. */
static bool size_label(const struct elf_symbol *entry, const struct elf_section *section,
		       struct symbol *symbol)
{
	uint64_t into = symbol->start - section->address;

	if (!(section->flags & SHF_EXECINSTR) || into >= section->size_bytes || !entry->name[0] ||
	    text_starts_with(entry->name, ".L"))
		return false;
	symbol->size_bytes = MIN(section->size_bytes - into, UINT32_MAX);
	return true;
}

/* Turns the symbol's value into the address of its first instruction. */
static void locate_code(const struct elf_file *code, const struct elf_section *section,
			struct symbol *symbol)
{
	if (code->machine == EM_ARM && symbol->start & 1) {
		symbol->start--;
		symbol->flags |= SYMBOL_THUMB;
	} else if (code->machine == EM_PPC64 && strcmp(section->name, ".opd") == 0) {
		struct cursor descriptor = elf_file_at_address(code, symbol->start);

		symbol->start = cursor_u64(&descriptor);
	}
}

static struct sonde_error *harvest_symbol(const struct elf_symbol *entry,
					  const struct elf_section *section,
					  const struct elf_file *code,
					  struct symbol_harvest *harvest)
{
	struct symbol symbol = {
		.start = entry->value + (code->type == ET_REL ? section->address : 0),
		.name = entry->name,
		.size_bytes = MIN(entry->size_bytes, UINT32_MAX),
		.standing = standing_of(entry),
	};

	if (!(section->flags & SHF_ALLOC) || is_linker_stub(entry, section))
		return NULL;
	if (entry->type == STT_FUNC || entry->type == STT_GNU_IFUNC) {
		locate_code(code, section, &symbol);
		harvest->has_locals |= entry->binding == STB_LOCAL;
	} else if (entry->type != STT_OBJECT && entry->type != STT_NOTYPE) {
		return NULL;
	} else if (entry->type == STT_OBJECT || !(section->flags & SHF_EXECINSTR)) {
		symbol.flags = SYMBOL_DATA;
	}
	if (entry->size_bytes)
		return vec_push(&harvest->table.symbols, symbol);
	if (!size_label(entry, section, &symbol))
		return NULL;
	if (entry->type == STT_NOTYPE && entry->name[0] == '$')
		return vec_push(&harvest->markers.symbols, symbol);
	return vec_push(&harvest->table.symbols, symbol);
}

struct sonde_error *elf_symbols_harvest(const struct elf_symbols *symbols,
					const struct elf_file *code, struct symbol_harvest *harvest)
{
	static const struct elf_section unknown_section = { .name = "", .flags = SHF_ALLOC };
	const struct elf_file *file = symbols->file;

	TRY(vec_reserve(&harvest->table.symbols, symbols->count));
	for (size_t i = 0; i < symbols->count; i++) {
		struct elf_symbol entry = read_symbol(symbols, i);

		if (entry.section == SHN_UNDEF)
			continue;
		TRY(harvest_symbol(&entry,
				   entry.section < file->sections.count
					   ? &file->sections.items[entry.section]
					   : &unknown_section,
				   code, harvest));
	}
	return NULL;
}

static struct sonde_error *inflate_xz(struct cursor packed, struct buffer *image)
{
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_BYTES, 0);

	stream.next_in = packed.next;
	stream.avail_in = cursor_left(&packed);
	while (result == LZMA_OK) {
		if (image->bytes.count >= MAX_MINI_DEBUG_INFO_BYTES)
			return error_new(SONDE_ERROR_LIMIT, "it inflates to more than 256 MiB");
		TRY(vec_reserve(&image->bytes, INFLATE_STEP_BYTES));
		stream.next_out = (uint8_t *)image->bytes.items + image->bytes.count;
		stream.avail_out = INFLATE_STEP_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		image->bytes.count = stream.total_out;
	}
	return result == LZMA_STREAM_END ? NULL : error_new(SONDE_ERROR_FORMAT, "it is damaged");
}

struct sonde_error *elf_open_mini_debug_info(struct elf_file *file, struct elf_file **mini)
{
	const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
	CLEANUP(buffer_free) struct buffer image = { 0 };
	struct cursor packed;

	if (!section)
		return NULL;
	TRY(elf_file_read_section(file, section, &packed));
	TRY_WRAP(inflate_xz(packed, &image) ?: elf_file_from_memory(section->name, &image, mini),
		 "cannot read the MiniDebugInfo of %s", file->path);
	return NULL;
}
