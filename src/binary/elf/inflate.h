/* The compressed sections of ELF files. */
#pragma once

#include "base/cursor.h"

/* @method is an ELFCOMPRESS_* number. False unless @packed comes to exactly @size_bytes. */
bool elf_inflate(uint32_t method, struct cursor packed, void *bytes, size_t size_bytes);
