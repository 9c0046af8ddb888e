/* The symbols that an ELF file has, in .symtab, .dynsym and MiniDebugInfo. No name is copied. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"

struct elf_symbol {
	/* Empty if the entry is damaged. */
	const char *name;
	uint64_t value, size_bytes;
	uint32_t section;
	/* STT_* and STB_*. */
	uint8_t type, binding;
	bool old_version;
};

struct elf_symbols {
	const struct elf_file *file;
	size_t count;
	struct cursor entries, names, versions, wide_sections;
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. A file that has no such table yields an empty one. */
MUST_CHECK struct sonde_error *elf_symbols_open(struct elf_file *file, uint32_t type,
						struct elf_symbols *symbols);
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, size_t index);

/* What is gathered from the tables of one binary. */
struct symbol_harvest {
	struct symbol_table table;
	/* The mapping symbols, "$a", "$t", "$x" and "$d", each reaching up to the next. */
	struct symbol_table markers;
	/* Local functions are named too, so code that follows a label is not some stripped one. */
	bool has_locals;
};

/* @code is the binary itself, of which the table's file may be only the debug part. */
MUST_CHECK struct sonde_error *elf_symbols_harvest(const struct elf_symbols *symbols,
						   const struct elf_file *code,
						   struct symbol_harvest *harvest);

/* Unpacks the ELF file in .gnu_debugdata. Leaves @mini alone if there is none. */
MUST_CHECK struct sonde_error *elf_open_mini_debug_info(struct elf_file *file,
							struct elf_file **mini);
