#include "binary/kernel/kallsyms.h"

#include "base/file.h"
#include "binary/elf/symbol_list.h"

enum {
	PAGE_BYTES = 4096,
	/*
	 * kallsyms gives no sizes. A symbol reaches to the next, unless that is further than this.
	 */
	MAX_SYMBOL_BYTES = 1 << 20,
	/* Some kernels list hundreds of per-CPU variables before their code. */
	PEEKED_BYTES = 48 << 10,
	USUAL_LINE_BYTES = 32,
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

struct sonde_error *kallsyms_hidden(const char *name)
{
	return error_new(SONDE_ERROR_PERMISSION, "%s shows no addresses", name);
}

struct sonde_error *kallsyms_read(struct kallsyms *kallsyms, int fd, const char *name)
{
	TRY(symbol_list_read(fd, name, &kallsyms->text));

	char *next = kallsyms->text.bytes.items, *end = next + kallsyms->text.bytes.count;

	TRY(vec_reserve(&kallsyms->core.symbols, (end - next) / USUAL_LINE_BYTES));
	for (char *line; (line = symbol_list_take_line(&next, end));)
		TRY(add_line(kallsyms, line));
	if (!kallsyms->core.symbols.count)
		return kallsyms_hidden(name);
	return symbol_table_seal(&kallsyms->core);
}

bool kallsyms_peek(int fd, const char *symbol, uint64_t *address)
{
	CLEANUP(freep) char *text = malloc(PEEKED_BYTES);
	size_t size_bytes;

	if (!text || error_discard(fd_read_fully(fd, text, PEEKED_BYTES, &size_bytes, "it")))
		return false;

	/* The last line may be cut short. */
	char *next = text, *end = memrchr(text, '\n', size_bytes) ?: text;

	for (char *line; (line = symbol_list_take_line(&next, end));)
		if (symbol_list_take_hex(&line, address) && line[0] && line[1] == ' ' &&
		    strcmp(line + 2, symbol) == 0)
			return true;
	return false;
}

/*
 * What follows a module's last function may be its start-up code, which has lost its symbols. That
 * function is mostly the short one for unloading, and is taken to end with its page.
 */
static void end_last_function(struct symbol_table *table)
{
	struct symbol *last = NULL;

	vec_for_each (symbol, &table->symbols)
		if (!(symbol->flags & SYMBOL_DATA) && (!last || symbol->start > last->start))
			last = symbol;
	vec_for_each (symbol, &table->symbols)
		if (last && symbol->start == last->start)
			symbol->size_bytes = PAGE_BYTES - last->start % PAGE_BYTES;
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
	end_last_function(table);
	return symbol_table_seal(table);
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	buffer_free(&kallsyms->text);
	symbol_table_free(&kallsyms->core);
	vec_free(&kallsyms->modules);
}
