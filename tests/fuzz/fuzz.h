/* What the fuzz targets share. An error is a fine answer to any input; only a fault is not. */
#pragma once

#include "base/error.h"

#define FUZZ_BASE UINT64_C(0x10000000)
#define FUZZ_MEMORY_BYTES ((size_t)1 << 16)

/* Each target defines this. */
struct sonde_error *fuzz(const uint8_t *bytes, size_t size_bytes);

/* Makes these bytes the content of one file in memory, and yields its path. */
const char *fuzz_file(const void *bytes, size_t size_bytes);

/* Writes them to @path, which has a folder in it, below the working folder. */
void fuzz_put(const char *path, const void *bytes, size_t size_bytes);

/* Makes them the start of FUZZ_MEMORY_BYTES at FUZZ_BASE, in which all else is zero. */
uint8_t *fuzz_memory(const void *bytes, size_t size_bytes);

/* Runs the sonde command in @words, such as "report -g caller", on the file at @path. */
void fuzz_command(const char *words, const char *path);
