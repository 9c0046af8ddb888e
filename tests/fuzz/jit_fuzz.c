/* Perf maps and jitdump. */
#include "binary/jit/jit_table.h"
#include "fuzz.h"

struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes)
{
	CLEANUP(jit_table_free) struct jit_table table = { 0 };
	CLEANUP(freep) char *text = calloc(1, size_bytes + 1);
	bool ambiguous;

	if (!text)
		return error_no_memory();
	memcpy(text, bytes, size_bytes);
	TRY(jit_table_add_map(&table, text, size_bytes));
	error_discard(jit_table_add_dump(&table, cursor_over(bytes, size_bytes), true));
	TRY(jit_table_seal(&table));
	vec_for_each (code, &table.codes) {
		const struct symbol *symbol = &(*code)->symbol;

		if (!jit_table_find(&table, symbol->start, (*code)->time_ns, &ambiguous) &&
		    symbol->size_bytes)
			abort();
		jit_table_changes_at(&table, symbol->start);
	}
	return NULL;
}
