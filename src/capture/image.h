/* The little that capturing needs to know of ELF files, read without an ELF library. */
#pragma once

#include <link.h>

#include "base/buffer.h"
#include "base/build_id.h"

/* From the program headers of a file that this machine can run. Zeroed if there is none. */
struct build_id image_build_id(int fd);
/* The same for a file that lies at @start in another. */
struct build_id image_build_id_at(int fd, uint64_t start);

/* Where a process has a file's code segment. */
struct image_code {
	uint64_t start, end, file_offset;
};

/* Works that out from a mapping of the segment's end, if @is_code, or else of the next segment. */
bool image_find_code(int fd, uint64_t start, uint64_t offset, bool is_code,
		     struct image_code *found);

/* The symbols that a file exports or, if it is linked statically, all that it has. */
struct image_symbols {
	/* Sorted by nothing, so a search goes through all of them. */
	ElfW(Sym) * items;
	size_t count;
	char *names;
	size_t names_bytes;
	VEC(ElfW(Phdr)) segments;
};

/* False unless the file has such a table, and our size of word. @symbols starts zeroed. */
bool image_symbols_load(int fd, struct image_symbols *symbols);
void image_symbols_free(struct image_symbols *symbols);

/* Null for a symbol that the file only uses. */
const char *image_symbol_name(const struct image_symbols *symbols, const ElfW(Sym) * symbol);

/* Null unless the file defines it. */
const ElfW(Sym) * image_symbols_find(const struct image_symbols *symbols, const char *wanted);

/*
 * What to add to the file's addresses in a process that has its code from @code_offset on mapped at
 * @code_start.
 */
bool image_find_bias(const struct image_symbols *symbols, uint64_t code_start, uint64_t code_offset,
		     uint64_t *bias);

/* From a file of bare notes, as sysfs has for the kernel and each module. */
struct build_id image_build_id_of_notes(const char *path);

/* A new descriptor of a file that holds this process's vdso. */
MUST_CHECK struct sonde_error *image_open_vdso(int *fd);
