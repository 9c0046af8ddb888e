/*
 * Symbols by address. A zeroed table is ready to be filled; once sealed it does not change, so all
 * threads can search it.
 */
#pragma once

#include "base/arena.h"
#include "binary/elf/gap.h"
#include "binary/elf/symbol.h"

struct symbol_table {
	/* Once sealed: in order of address, and among aliases the one that is shown comes first. */
	VEC(struct symbol) symbols;
	/* For names that are not in some file. */
	struct arena arena;

	/* The address space cut into pieces: where each starts, and the index of its symbol. */
	u64_vec piece_starts;
	u32_vec piece_symbols;
};

/*
 * Sorts the symbols and chooses among aliases. A label's size is the most that it may cover: it is
 * cut at the next symbol, and it does not split a function that has a size of its own.
 */
MUST_CHECK struct sonde_error *symbol_table_seal(struct symbol_table *table);

/* The innermost symbol that holds @address, or null. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* Keeps of @gap the addresses for which that finds the same. */
void symbol_table_narrow(const struct symbol_table *table, struct gap *gap);

/* How many symbols, from the table's own @symbol on, start where that does. */
size_t symbol_table_count_aliases(const struct symbol_table *table, const struct symbol *symbol);

/* Whether @a is to be shown in place of @b, if both name the same address. */
bool symbol_is_better_alias(const struct symbol *a, const struct symbol *b);

/* Whether @name is the raw name or one of the demangled ones. */
bool symbol_is_called(const struct symbol *symbol, const char *name, struct buffer *scratch);

/* As binary_list_functions(). */
MUST_CHECK struct sonde_error *symbol_table_list(const struct symbol_table *table, const char *name,
						 symbol_vec *functions);

void symbol_table_free(struct symbol_table *table);
