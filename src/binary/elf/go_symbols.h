/* Go's runtime prints its own stacks, so even a stripped Go program has its functions' names. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"

/* Adds the functions of .gopclntab, if the file has one in the layout of Go 1.18 and later. */
MUST_CHECK struct sonde_error *go_add_symbols(struct elf_file *file, struct symbol_table *table);
