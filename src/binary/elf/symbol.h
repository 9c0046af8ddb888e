/* A named range of addresses, and how to show its name. */
#pragma once

#include "base/buffer.h"

enum symbol_flag {
	/* Code that has no symbol, named "LIBRARY+0xSTART" after its unwind range. Unresolved. */
	SYMBOL_UNNAMED = 1 << 0,
	SYMBOL_DATA = 1 << 1,
	/* A stub named "TARGET@plt". */
	SYMBOL_PLT = 1 << 2,
	/* 32-bit ARM code that starts in the Thumb state. The start does not have the Thumb bit. */
	SYMBOL_THUMB = 1 << 3,
	/* The name is as its runtime wants it shown. */
	SYMBOL_JIT = 1 << 4,
	/* It stands for identical functions that the linker made one, and has all their names. */
	SYMBOL_FOLDED = 1 << 5,
	/* One of those functions. */
	SYMBOL_TWIN = 1 << 6,
	/* The name needs no demangling. */
	SYMBOL_SHOWN = 1 << 7,
	/* From a recording, whose recorder saw another function of this name in the binary. */
	SYMBOL_OVERLOADED = 1 << 8,
};

/* From the best claim to name an address to the worst. */
enum symbol_standing {
	STANDING_GLOBAL,
	STANDING_WEAK,
	/* Exported only for programs that were linked long ago. */
	STANDING_OLD_VERSION,
	STANDING_LOCAL,
	/* An ifunc, whose code is not the function but what chooses its implementation. */
	STANDING_RESOLVER,
	/* It came with no size, so its end is inferred. */
	STANDING_LABEL,
};

struct symbol {
	/* An address of the binary's own, as from binary_address(). */
	uint64_t start;
	/* As the binary has it, mangled or not. */
	const char *name;
	uint32_t size_bytes;
	uint16_t flags;
	/* An enum symbol_standing. */
	uint8_t standing;
};

typedef VEC(const struct symbol *) symbol_vec;

/* Stands between the names of a SYMBOL_FOLDED. */
#define TWIN_SEPARATOR " | "

enum demangle_style {
	/* "std::vector<int>::push_back", as perf shows it. */
	DEMANGLE_NAME,
	/* With parameter types and qualifiers, which tell overloads apart. */
	DEMANGLE_OVERLOAD,
	/* With a template's return type too. */
	DEMANGLE_SIGNATURE,
};

/* The length of @name without an ELF version such as "@@GLIBC_2.34". */
size_t symbol_name_length(const char *name);

/* Appends @name as its language's tools show it, or unchanged if it is not mangled. */
void demangle(const char *name, enum demangle_style style, struct buffer *shown);

static inline void symbol_demangle(const struct symbol *symbol, enum demangle_style style,
				   struct buffer *shown)
{
	if (symbol->flags & (SYMBOL_JIT | SYMBOL_UNNAMED | SYMBOL_SHOWN))
		buffer_append_string(shown, symbol->name);
	else
		demangle(symbol->name, style, shown);
}
