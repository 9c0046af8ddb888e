/*
 * Twins are functions with identical code, of which the linker has kept one copy. In a symbol table
 * they look like aliases, which are names of one function, so the two are told apart by the linker,
 * the debug info and, failing that, the names.
 */
#pragma once

#include "binary/internal.h"

struct twin {
	struct symbol symbol;
	const char *shown;
};

/* The symbol that stands for twins, and has the names of all. */
struct folded_code {
	struct symbol symbol;
	const struct twin *twins;
	size_t twin_count;
};

/* @symbol, which is from the binary's table, or else the SYMBOL_FOLDED that takes its place. */
const struct symbol *twins_join(struct binary *binary, const struct symbol *symbol);

/* The name of what is called just before @return_address, if the debug info of @caller has it. */
MUST_CHECK struct sonde_error *twins_find_callee(struct binary *caller, uint64_t return_address,
						 const char **callee);

/* The name that debug info would have: without ".constprop.0" or a version. */
static inline struct slice twins_source_name(const struct symbol *symbol)
{
	return (struct slice){ symbol->name, strcspn(symbol->name, ".@") };
}

void twins_free(struct folding *folding);
