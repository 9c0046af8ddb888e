/* The compressed sections of ELF files. */
#pragma once

#include "base/cursor.h"

/* Whether @packed is long enough for @size_bytes, which is asked before memory is taken for them.
 */
bool elf_may_inflate_to(struct cursor packed, uint64_t size_bytes);

/* @method is an ELFCOMPRESS_* number. False unless @packed comes to exactly @size_bytes. */
bool elf_inflate(uint32_t method, struct cursor packed, void *bytes, size_t size_bytes);
