/*
 * Names for the stubs through which a binary calls other binaries and ifuncs. Linkers order and
 * size them as they please, so each is decoded to the GOT slot that it jumps through, and named
 * after that slot's relocation. For x86, arm64, 32-bit ARM, RISC-V and s390x.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"

/* Adds a symbol for each stub to the unsealed @table, whose symbols give the ifuncs' names. */
MUST_CHECK struct sonde_error *plt_add_symbols(struct elf_file *file, struct symbol_table *table);
