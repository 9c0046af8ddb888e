/*
 * The code that no symbol covers. Unwind tables say where most stripped functions are, but ARM and
 * RISC-V code often has none, and then all that is known is the stretch between two neighbours.
 */
#include <inttypes.h>

#include "binary/gaps.h"
#include "views/annotate/annotator.h"

enum {
	/* Few functions are longer, and all of a stretch is decoded to show one sample in it. */
	MAX_STRETCH_BYTES = 64 << 10
};

static const struct elf_file *file_with_addresses(const struct annotator_binary *home)
{
	return binary_get_kind(home->binary) == BINARY_MODULE ? NULL
							      : binary_code_file(home->binary);
}

/* Empty unless the section holds code. */
static struct gap code_of(const struct elf_file *file, const struct elf_section *section)
{
	bool is_code = section->flags & SHF_EXECINSTR && section->type == SHT_PROGBITS;
	uint64_t size_bytes = is_code ? MIN(section->size_bytes, cursor_left(&file->content)) : 0;

	return (struct gap){ section->address, section->address, section->address + size_bytes };
}

static struct sonde_error *add_stretch(struct annotator *annotator, struct annotator_binary *home,
				       uint64_t start, uint32_t size_bytes)
{
	struct symbol stretch = { start,
				  arena_printf(&annotator->arena, "%s+0x%" PRIx64 "..0x%" PRIx64,
					       binary_name(home->binary), start,
					       start + size_bytes),
				  size_bytes, SYMBOL_UNNAMED };
	const struct symbol *kept = arena_copy(&annotator->arena, &stretch, sizeof(stretch));

	TRY(stretch.name && kept ? vec_push(&home->stretches, kept) : error_no_memory());
	return index_map_set(&home->stretch_index, start, home->stretches.count - 1);
}

/* @gap is a section's code, and an address in that. */
static struct sonde_error *find_stretch(struct annotator *annotator, struct annotator_binary *home,
					struct gap gap, const struct symbol **stretch)
{
	*stretch = NULL;
	if (binary_find_symbol(home->binary, gap.address, 0))
		return NULL;
	binary_find_gap(home->binary, &gap);

	uint64_t start = gap.address - (gap.address - gap.start) % MAX_STRETCH_BYTES;
	const uint32_t *known = index_map_find(&home->stretch_index, start);

	if (!known)
		TRY(add_stretch(annotator, home, start, MIN(gap.end - start, MAX_STRETCH_BYTES)));
	*stretch = home->stretches.items[known ? *known : home->stretches.count - 1];
	return NULL;
}

struct sonde_error *annotate_find_stretch(struct annotator *annotator,
					  struct annotator_binary *home, uint64_t address,
					  const struct symbol **stretch)
{
	const struct elf_file *file = file_with_addresses(home);

	*stretch = NULL;
	for (size_t i = 0; file && i < file->sections.count; i++) {
		struct gap code = code_of(file, &file->sections.items[i]);

		code.address = address;
		if (code.start <= address && address < code.end)
			return find_stretch(annotator, home, code, stretch);
	}
	return NULL;
}

/* Stripped functions show only when an address in them is looked up. */
static struct sonde_error *list_in_section(struct annotator *annotator,
					   struct annotator_binary *home, struct gap code,
					   symbol_vec *functions)
{
	while (code.address < code.end) {
		const struct symbol *symbol;
		bool is_left_out;

		TRY(find_stretch(annotator, home, code, &symbol));
		if (symbol) {
			TRY(annotate_is_padding(annotator, home, symbol, &is_left_out));
		} else {
			symbol = binary_find_symbol(home->binary, code.address, 0);
			is_left_out = !symbol || !(symbol->flags & SYMBOL_UNNAMED) ||
				      symbol->start != code.address;
		}
		if (!is_left_out)
			TRY(vec_push(functions, symbol));
		code.address =
			MAX(code.address + 1, symbol ? symbol->start + symbol->size_bytes : 0);
	}
	return NULL;
}

struct sonde_error *annotate_list_nameless(struct annotator *annotator,
					   struct annotator_binary *home, symbol_vec *functions)
{
	const struct elf_file *file = file_with_addresses(home);

	for (size_t i = 0; file && i < file->sections.count; i++)
		TRY(list_in_section(annotator, home, code_of(file, &file->sections.items[i]),
				    functions));
	return NULL;
}
