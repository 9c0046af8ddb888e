/*
 * Private functions that have one name and are in different source files of a binary. Their files
 * come from the debug info where that has been read, and otherwise from the symbol table, which
 * has those that were compiled and so takes a header's function for several.
 */
#pragma once

#include "base/intern.h"
#include "binary/binary.h"

/* A private function that has a symbol. */
struct private_function {
	const char *name, *file;
	/* The symbol table has its name in another file too. */
	bool has_namesake;
};

/* What the debug info has said of one name. */
struct name_files {
	/* Interned, with "" for a function that is not private. */
	string_vec files;
	/* The symbol table has more of them. */
	bool has_unlisted;
};

DEFINE_MAP(private_function_map, uint64_t, struct private_function, hash_u64, equal_u64)
DEFINE_MAP(name_files_map, const char *, struct name_files, hash_string, equal_string)

/* A zeroed one is empty and ready. It is under its binary's lock. */
struct namesakes {
	bool has_read_symbols;
	/* By start. */
	struct private_function_map functions;
	/* By demangled name. */
	struct name_files_map names;
	struct intern_table strings;
	struct buffer scratch;
};

void namesakes_free(struct namesakes *namesakes);

/* For a recorded name. The caller holds the binary's lock. */
MUST_CHECK struct sonde_error *namesakes_add(struct namesakes *namesakes,
					     const struct symbol *symbol, const char *file);

/* @frame is the outermost one of @symbol's code or, if that is null, an inlined one. */
void namesakes_note(struct binary *binary, const struct symbol *symbol,
		    const struct source_frame *frame);

/* Whether namesakes_find_file() takes a pass over the symbol table, if it has not had one yet. */
bool namesakes_need_table(const struct binary *binary, const struct symbol *symbol);

/* As much of a function's file as tells it from its namesakes. Null if it has none. */
const char *namesakes_find_file(struct binary *binary, const struct symbol *symbol);
const char *namesakes_find_inlined_file(struct binary *binary, const struct source_frame *frame);
