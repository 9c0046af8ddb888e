/* The little that capturing needs to know of ELF files, read without an ELF library. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"

/* From the program headers of a file that this machine can run. Zeroed if there is none. */
struct build_id image_build_id(int fd);

/*
 * Finds where the symbols that a library exports under @names lie in a process that has its code
 * from @code_offset on mapped at @code_start. False unless it has them all, and our size of word.
 */
bool image_find_exports(int fd, uint64_t code_start, uint64_t code_offset, const char *const *names,
			size_t count, uint64_t *addresses);

/* From a file of bare notes, as sysfs has for the kernel and each module. */
struct build_id image_build_id_of_notes(const char *path);

/* A new descriptor of a file that holds this process's vdso. */
MUST_CHECK struct sonde_error *image_open_vdso(int *fd);
