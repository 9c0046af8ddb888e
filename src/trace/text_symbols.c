#include "trace/text.h"

#include "binary/binary.h"

/* In text, a name may have an ELF version or parameters. */
static bool is_same_name(const char *text, const char *name)
{
	size_t length = symbol_name_length(name);

	return strncmp(text, name, length) == 0 &&
	       (length == symbol_name_length(text) || text[length] == '(');
}

static int compare_places(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left;
	const struct function *b = *(struct function *const *)right;

	return strcmp(a->module, b->module) ?: COMPARE(a->entry, b->entry);
}

/* The @count functions are of one module, in the order of their entries. */
static struct sonde_error *match_module(struct function **functions, size_t count,
					struct binary_set *binaries)
{
	CLEANUP(vec_free) symbol_vec symbols = { 0 };
	CLEANUP(buffer_free) struct buffer name = { 0 };
	struct binary *binary;

	TRY(binary_set_get(binaries, &(struct binary_key){ functions[0]->module }, &binary));
	if (binary_get_kind(binary) != BINARY_ELF)
		return NULL;
	TRY(binary_list_functions(binary, NULL, &symbols));
	vec_for_each (symbol, &symbols) {
		uint64_t entry = (*symbol)->start & TEXT_ENTRY_MASK;

		buffer_clear(&name);
		for (size_t at = PARTITION_POINT(i, count, functions[i]->entry < entry);
		     at < count && functions[at]->entry == entry; at++) {
			if (!name.bytes.count)
				symbol_demangle(*symbol, DEMANGLE_NAME, &name);
			if (is_same_name(functions[at]->name, buffer_string(&name))) {
				functions[at]->binary = binary;
				functions[at]->symbol = *symbol;
			}
		}
	}
	return buffer_check(&name);
}

struct sonde_error *branch_text_find_symbols(struct function_table *table,
					     struct binary_set *binaries)
{
	CLEANUP(vec_free) VEC(struct function *) wanted = { 0 };

	vec_for_each (function, &table->functions)
		if (*(*function)->module == '/' && (*function)->entry != TEXT_ENTRY_UNKNOWN)
			TRY(vec_push(&wanted, *function));
	vec_sort(&wanted, compare_places);
	for (size_t first = 0, end = 0; first < wanted.count; first = end) {
		while (end < wanted.count &&
		       wanted.items[end]->module == wanted.items[first]->module)
			end++;
		TRY(match_module(wanted.items + first, end - first, binaries));
	}
	return NULL;
}
