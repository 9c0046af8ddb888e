/*
 * The function names that a recording carries, so that it needs no other file to be read.
 *
 * They are facts called FACT_NAMES. The first line of each says whose names they are: a key of the
 * store, "kernel", or "kernel START [MODULE]". The rest are as in a saved perf map. Numbers are in
 * hexadecimal:
 *
 *	START SIZE NAME               a function, at the binary's own address
 *	#overloaded                   the binary has an overload of the function above
 *	#file NAME                    it has a namesake, and is the one in this source file
 *	#unnamed START SIZE NAME      code with no symbol; "-" names it after its start
 *	#segment OFFSET SIZE START -  where this part of the file is loaded
 *	#built TIME                   when the file was written, in wall-clock nanoseconds
 *
 * The kernel's addresses are those at which it ran.
 */
#pragma once

#include "binary/binary.h"

#define NAMES_UNNAMED_MARK "#unnamed"
#define NAMES_SEGMENT_MARK "#segment"
#define NAMES_OVERLOADED_MARK "#overloaded"
#define NAMES_FILE_MARK "#file "
#define NAMES_BUILT_MARK "#built"

#define KERNEL_NAMES_KEY "kernel"
/* Where several files are read as one, this and the number of a boot go before a kernel's key. */
#define BOOT_NAMES_PREFIX "boot %u "

/* The first line of the facts for @binary. */
const char *recorded_names_key(const struct binary *binary, char key[STORE_KEY_TEXT_BYTES]);

void recorded_names_format_segment(struct buffer *lines, const struct elf_segment *segment);
void recorded_names_format_file(struct buffer *lines, const struct elf_file *file);

/* @start stands for the symbol's own. */
void recorded_names_format(struct buffer *lines, const struct symbol *symbol, uint64_t start);

/* After the line of a symbol of @binary, adds what only the whole table tells of it. */
void recorded_names_format_marks(struct buffer *lines, struct binary *binary,
				 const struct symbol *symbol);

/* The length of the first of @lines, with the marks that belong to it. */
size_t recorded_names_entry_length(const char *lines);

/* Appends as many facts as @lines take, and empties that. */
void recorded_names_build(struct buffer *records, const char *key, struct buffer *lines);
