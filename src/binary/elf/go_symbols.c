#include "binary/elf/go_symbols.h"

#define MAGIC_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_GO_1_20 UINT32_C(0xfffffff1)

/* Offsets within a table count from its own start. */
static struct cursor table_at(const struct cursor *whole, uint64_t offset)
{
	struct cursor rest = cursor_at(whole, offset);

	return cursor_split(&rest, cursor_left(&rest));
}

/* @functions lists each one's start and the offset of its description, then the last one's end. */
static struct sonde_error *add_functions(struct cursor functions, uint64_t count,
					 struct cursor names, uint64_t text_start,
					 struct symbol_table *table)
{
	struct cursor list = functions;
	uint32_t start = cursor_u32(&list);

	for (uint64_t i = 0; i < count; i++) {
		struct cursor description = cursor_at(&functions, cursor_u32(&list));
		uint32_t end = cursor_u32(&list);

		cursor_u32(&description);
		struct cursor at_name = cursor_at(&names, cursor_u32(&description));
		const char *name = cursor_string(&at_name);

		if (list.failed || description.failed || at_name.failed || end < start)
			return error_new(SONDE_ERROR_FORMAT, "it is damaged");
		TRY(vec_push(&table->symbols,
			     (struct symbol){ text_start + start, name, end - start }));
		start = end;
	}
	return NULL;
}

/* From Go 1.26 only the module's description has it, which starts with the table's address. */
static uint64_t find_text_start(struct elf_file *file, uint64_t table_address)
{
	const struct elf_section *section = elf_file_section(file, ".go.module");

	if (!section)
		return 0;

	struct cursor module = elf_file_at_address(file, section->address);

	if (elf_file_word(file, &module) != table_address)
		return 0;
	/* Six slices, another table, and the range of its addresses. */
	cursor_array(&module, 6 * 3 + 3, file->is_64_bit ? 8 : 4);
	return elf_file_word(file, &module);
}

struct sonde_error *go_add_symbols(struct elf_file *file, struct symbol_table *table)
{
	const struct elf_section *section =
		elf_file_section(file, ".gopclntab")
			?: elf_file_section(file, ".data.rel.ro.gopclntab");
	struct cursor whole;

	if (!section)
		return NULL;
	TRY(elf_file_read_section(file, section, &whole));

	struct cursor header = whole;
	uint32_t magic = cursor_u32(&header);

	cursor_u32(&header); /* The sizes of instructions and pointers. */
	uint64_t count = elf_file_word(file, &header);

	elf_file_word(file, &header); /* The number of source files. */
	uint64_t text_start =
		elf_file_word(file, &header) ?: find_text_start(file, section->address);
	struct cursor names = table_at(&whole, elf_file_word(file, &header));

	cursor_array(&header, 3, file->is_64_bit ? 8 : 4); /* The tables for lines. */
	struct cursor functions = table_at(&whole, elf_file_word(file, &header));

	/*
	 * Some linkers leave the start for the loader to fill in, and a guess would shift all
	 * names.
	 */
	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || !text_start)
		return NULL;
	TRY_WRAP(add_functions(functions, count, names, text_start, table), "cannot read %s of %s",
		 section->name, file->path);
	return NULL;
}
