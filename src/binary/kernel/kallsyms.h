/* The kernel's list of its own and its modules' symbols, in the form of /proc/kallsyms. */
#pragma once

#include "binary/elf/symbol_table.h"

struct module_symbol {
	/* In brackets. */
	const char *module;
	struct symbol symbol;
};

/* A zeroed one is empty and ready. */
struct kallsyms {
	/* Which the names point into. */
	struct buffer text;
	struct symbol_table core;
	VEC(struct module_symbol) modules;
};

/* Fails with SONDE_ERROR_PERMISSION if the addresses are hidden. @name is for messages. */
MUST_CHECK struct sonde_error *kallsyms_read(struct kallsyms *kallsyms, int fd, const char *name);

/* That failure. */
MAKES_ERROR struct sonde_error *kallsyms_hidden(const char *name);

/* Looks for @symbol near the start of the list alone, which takes a hundredth of the time. */
bool kallsyms_peek(int fd, const char *symbol, uint64_t *address);

/* Fills and seals @table, if @module was loaded at @start. Otherwise leaves it empty. */
MUST_CHECK struct sonde_error *kallsyms_get_module(const struct kallsyms *kallsyms,
						   const char *module, uint64_t start,
						   struct symbol_table *table);

void kallsyms_free(struct kallsyms *kallsyms);
