/*
 * The code that no symbol covers. Unwind tables say where most stripped functions are, but ARM and
 * RISC-V code often has none, and then all that is known is the stretch between two neighbours.
 */
#include <inttypes.h>

#include "binary/binary.h"
#include "views/annotate/annotator.h"

enum {
	/* A listing of a whole stripped program would not fit in memory. */
	MAX_STRETCH_BYTES = 256 << 10
};

static struct sonde_error *add_stretch(struct annotator *annotator, struct annotator_binary *home,
				       uint64_t start, uint32_t size_bytes)
{
	struct symbol stretch = { start,
				  arena_printf(&annotator->arena, "%s+0x%" PRIx64 "..0x%" PRIx64,
					       binary_name(home->binary), start,
					       start + size_bytes),
				  size_bytes, SYMBOL_UNNAMED };
	const struct symbol *kept = arena_copy(&annotator->arena, &stretch, sizeof(stretch));

	return stretch.name && kept ? vec_push(&home->stretches, kept) : error_no_memory();
}

/* Stripped functions show only when an address in them is looked up. */
static struct sonde_error *survey_section(struct annotator *annotator,
					  struct annotator_binary *home, uint64_t address,
					  uint64_t end)
{
	while (address < end) {
		const struct symbol *symbol = binary_find_symbol(home->binary, address, 0);
		uint64_t start = address++;

		if (symbol) {
			if (symbol->flags & SYMBOL_UNNAMED && symbol->start == start)
				TRY(vec_push(&home->stripped_functions, symbol));
			address = MAX(address, symbol->start + symbol->size_bytes);
			continue;
		}
		while (address < end && address - start < MAX_STRETCH_BYTES &&
		       !binary_find_symbol(home->binary, address, 0))
			address++;
		TRY(add_stretch(annotator, home, start, address - start));
	}
	return NULL;
}

struct sonde_error *annotate_survey_nameless(struct annotator *annotator,
					     struct annotator_binary *home)
{
	const struct elf_file *file = binary_code_file(home->binary);

	if (home->has_nameless || !file || binary_get_kind(home->binary) == BINARY_MODULE)
		return NULL;
	home->has_nameless = true;
	vec_for_each (section, &file->sections) {
		uint64_t size_bytes = MIN(section->size_bytes, cursor_left(&file->content));

		if (section->flags & SHF_EXECINSTR && section->type == SHT_PROGBITS)
			TRY(survey_section(annotator, home, section->address,
					   section->address + size_bytes));
	}
	vec_sort(&home->stretches, symbol_compare_starts);
	return NULL;
}

struct sonde_error *annotate_find_stretch(struct annotator *annotator,
					  struct annotator_binary *home, uint64_t address,
					  const struct symbol **stretch)
{
	const symbol_vec *all = &home->stretches;

	TRY(annotate_survey_nameless(annotator, home));

	size_t past = PARTITION_POINT(i, all->count, all->items[i]->start <= address);
	*stretch = past ? all->items[past - 1] : NULL;
	if (*stretch && address - (*stretch)->start >= (*stretch)->size_bytes)
		*stretch = NULL;
	return NULL;
}
