#include "binary/elf/relocation.h"

#include "binary/elf/elf_symbols.h"

struct elf_relocation elf_relocation_read(const struct elf_file *file,
					  const struct elf_section *section, struct cursor *entries)
{
	struct elf_relocation relocation = { .slot = elf_file_word(file, entries) };
	uint64_t info = elf_file_word(file, entries);

	relocation.symbol = file->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	relocation.type = file->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
	if (section->type == SHT_RELA)
		relocation.addend = elf_file_word(file, entries);
	return relocation;
}

static const char *symbol_name(const struct elf_symbols *symbols, uint32_t index)
{
	struct elf_symbol symbol = elf_symbols_get(symbols, index);

	if (symbol.type == STT_SECTION && symbol.section < symbols->file->sections.count)
		return symbols->file->sections.items[symbol.section].name;
	return symbol.name;
}

/* @base is what the section's entries count from. */
static struct sonde_error *read_section(struct elf_file *file, const struct elf_section *section,
					const struct elf_symbols *symbols, uint64_t base,
					relocated_slot_vec *slots)
{
	struct cursor entries;

	TRY(elf_file_read_section(file, section, &entries));
	while (cursor_left(&entries)) {
		struct elf_relocation entry = elf_relocation_read(file, section, &entries);
		struct relocated_slot slot = { base + entry.slot, .value = entry.addend };

		if (entry.symbol) {
			slot.name = symbol_name(symbols, entry.symbol);
		} else if (file->type == ET_REL) {
			continue;
		} else if (section->type == SHT_REL) {
			struct cursor content = elf_file_at_address(file, slot.address);

			slot.value = elf_file_word(file, &content);
		}
		TRY(vec_push(slots, slot));
	}
	return NULL;
}

static int compare_slots(const void *left, const void *right)
{
	const struct relocated_slot *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/* Linkers put the relative ones first and in order, and a large program has a million of those. */
static struct sonde_error *sort_slots(relocated_slot_vec *slots)
{
	CLEANUP(vec_free) relocated_slot_vec rest = { 0 };
	struct relocated_slot *all = slots->items;
	size_t sorted = 1;

	while (sorted < slots->count && all[sorted - 1].address <= all[sorted].address)
		sorted++;
	if (sorted >= slots->count)
		return NULL;
	TRY(vec_append(&rest, all + sorted, slots->count - sorted));
	vec_sort(&rest, compare_slots);
	for (size_t end = slots->count; rest.count;)
		all[--end] = sorted && all[sorted - 1].address > vec_last(&rest)->address
				     ? all[--sorted]
				     : rest.items[--rest.count];
	return NULL;
}

struct sonde_error *relocated_slots_read(struct elf_file *file, relocated_slot_vec *slots)
{
	const struct elf_section *sections = file->sections.items;
	struct elf_symbols symbols;

	TRY(elf_symbols_open(file, file->type == ET_REL ? SHT_SYMTAB : SHT_DYNSYM, &symbols));
	vec_for_each (section, &file->sections) {
		if (section->type != SHT_REL && section->type != SHT_RELA)
			continue;
		if (section->flags & SHF_ALLOC)
			TRY(read_section(file, section, &symbols, 0, slots));
		else if (file->type == ET_REL && section->info < file->sections.count &&
			 sections[section->info].flags & SHF_EXECINSTR)
			TRY(read_section(file, section, &symbols, sections[section->info].address,
					 slots));
	}
	return sort_slots(slots);
}

const struct relocated_slot *relocated_slots_find(const relocated_slot_vec *slots, uint64_t address,
						  size_t size_bytes)
{
	size_t at = PARTITION_POINT(i, slots->count, slots->items[i].address < address);

	if (at == slots->count || slots->items[at].address - address >= size_bytes)
		return NULL;
	return &slots->items[at];
}
