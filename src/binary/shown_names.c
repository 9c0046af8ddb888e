/* The names that views show, which tell a function from its overloads and its namesakes. */
#include "base/text.h"
#include "binary/internal.h"

static struct sonde_error *load_overloads(struct binary *binary)
{
	binary_load_symbols(binary);
	return overloads_index(&binary->overloads, &binary->symbols.table);
}

bool binary_seeks_overload(const struct symbol *symbol)
{
	return !(symbol->flags & (SYMBOL_OVERLOADED | SYMBOL_JIT | SYMBOL_SHOWN)) &&
	       text_starts_with(symbol->name, "_Z");
}

void binary_index_overloads(struct binary *binary)
{
	binary_load_once(binary, &binary->overloads_once, load_overloads);
}

bool binary_has_overload(struct binary *binary, const struct symbol *symbol)
{
	if (!binary_seeks_overload(symbol))
		return symbol->flags & SYMBOL_OVERLOADED;
	binary_index_overloads(binary);

	LOCK_SCOPE(&binary->lock);
	bool found;

	notes_demote(binary_get_options(binary)->notes,
		     overloads_check(&binary->overloads, symbol->name, &found));
	return found;
}

static void append_name(struct binary *binary, const struct symbol *symbol, const char *file,
			struct buffer *shown)
{
	symbol_demangle(symbol,
			binary_has_overload(binary, symbol) ? DEMANGLE_OVERLOAD : DEMANGLE_NAME,
			shown);
	if (file)
		buffer_printf(shown, " [%s]", file);
}

void binary_name_symbol(struct binary *binary, const struct symbol *symbol, struct buffer *shown)
{
	append_name(binary, symbol, namesakes_find_file(binary, symbol), shown);
}

void binary_name_inlined(struct binary *binary, const struct source_frame *frame,
			 struct buffer *shown)
{
	append_name(binary, &(struct symbol){ .name = frame->function ?: "" },
		    namesakes_find_inlined_file(binary, frame), shown);
}

void binary_note_source(struct binary *binary, const struct symbol *symbol,
			const struct source_frame *frame)
{
	if (!symbol)
		binary_has_overload(binary, &(struct symbol){ .name = frame->function });
	namesakes_note(binary, symbol, frame);
}

/* A file has an extension, as the bound of an array or an ABI's tag has not. */
size_t binary_length_without_file(const char *shown)
{
	const char *bracket = strrchr(shown, '[');
	bool has_file = bracket && bracket > shown && bracket[-1] == ' ' && strchr(bracket, '.') &&
			text_ends_with(bracket, "]") && !text_starts_with(bracket, "[clone ");

	return has_file ? (size_t)(bracket - 1 - shown) : strlen(shown);
}
