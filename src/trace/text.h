/*
 * Branches and samples from the output of `perf script`. Lines that are not understood cost one
 * warning, and text with no record at all is an error. @name is for messages.
 */
#pragma once

#include "base/notes.h"
#include "trace/branch.h"

struct binary_set;

/* Reads all that @fd has, through a buffer of fixed size. */
MUST_CHECK struct sonde_error *
branch_text_read(int fd, const char *name, const struct branch_sink *sink, struct notes *notes);

/* For @count lines that were not understood, of which @first is the number of the first. */
void text_warn_of_strays(struct notes *notes, const char *name, uint64_t count, uint64_t first);

/*
 * Text names a binary only by its path. This ties each function that came from text to the symbol
 * in the file at that path, if that has the same name at the same place in a page.
 */
MUST_CHECK struct sonde_error *branch_text_find_symbols(struct function_table *functions,
							struct binary_set *binaries);

/* The entry of a function from text is its offset in a page, which no loader changes. */
enum {
	TEXT_ENTRY_MASK = 4096 - 1,
	TEXT_ENTRY_UNKNOWN,
};
