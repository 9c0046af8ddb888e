#include "binary/kernel/kallsyms.h"

#include "binary/elf/symbol_list.h"

enum {
	PAGE_BYTES = 4096,
	/*
	 * kallsyms gives no sizes. A symbol reaches to the next, unless that is further than this.
	 */
	MAX_SYMBOL_BYTES = 1 << 20,
};

/* These stand where code ends, so whatever follows is not theirs. */
static bool marks_an_end(const char *name)
{
	return name[0] == '_' && (strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0);
}

static struct sonde_error *add_line(struct kallsyms *kallsyms, char *line)
{
	struct symbol symbol = { .size_bytes = MAX_SYMBOL_BYTES, .standing = STANDING_LABEL };

	if (!symbol_list_take_hex(&line, &symbol.start) || !symbol.start || !line[0] ||
	    line[1] != ' ')
		return NULL;

	char type = line[0] | 0x20;
	char *name = line + 2;
	char *blank = strpbrk(name, "\t ");

	if (type == 'a' || name[0] == '$' || (name[0] == '.' && name[1] == 'L'))
		return NULL;
	symbol.name = name;
	if (type != 't' && type != 'w')
		symbol.flags = SYMBOL_DATA;
	if (marks_an_end(name))
		symbol.size_bytes = 0;
	if (!blank)
		return vec_push(&kallsyms->core.symbols, symbol);
	*blank++ = '\0';
	return vec_push(&kallsyms->modules,
			(struct module_symbol){ blank + strspn(blank, "\t "), symbol });
}

struct sonde_error *kallsyms_read(struct kallsyms *kallsyms, int fd, const char *name)
{
	TRY(symbol_list_read(fd, name, &kallsyms->text));

	char *next = kallsyms->text.bytes.items, *end = next + kallsyms->text.bytes.count;

	for (char *line; (line = symbol_list_take_line(&next, end));)
		TRY(add_line(kallsyms, line));
	if (!kallsyms->core.symbols.count)
		return error_new(SONDE_ERROR_PERMISSION, "%s shows no addresses", name);
	return symbol_table_seal(&kallsyms->core);
}

struct sonde_error *kallsyms_get_module(const struct kallsyms *kallsyms, const char *module,
					uint64_t start, struct symbol_table *table)
{
	uint64_t first_code = UINT64_MAX;

	vec_for_each (entry, &kallsyms->modules) {
		if (strcmp(entry->module, module) != 0)
			continue;
		TRY(vec_push(&table->symbols, entry->symbol));
		if (!(entry->symbol.flags & SYMBOL_DATA) &&
		    strcmp(entry->symbol.name, "init_module") != 0)
			first_code = MIN(first_code, entry->symbol.start);
	}
	/* Code comes first, and a module that is loaded again moves by whole pages. */
	if (first_code - start >= PAGE_BYTES)
		table->symbols.count = 0;
	return symbol_table_seal(table);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	buffer_free(&kallsyms->text);
	symbol_table_free(&kallsyms->core);
	vec_free(&kallsyms->modules);
}
