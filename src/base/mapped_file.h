/*
 * A whole file mapped for reading. Another process may truncate the file meanwhile, which would
 * end this one with SIGBUS. Here the lost part reads as zeros instead, and the mapping remembers.
 */
#pragma once

#include "base/error.h"

/* A zeroed one is closed. It may be moved. */
struct mapped_file {
	/* Null for an empty file. */
	const uint8_t *bytes;
	size_t size_bytes;
	struct mapping_guard *guard;
};

/* Maps the first @size_bytes of the regular file @fd, which stays the caller's. */
MUST_CHECK struct sonde_error *mapped_file_open(struct mapped_file *file, int fd,
						uint64_t size_bytes, const char *name);

/* Whether some read has met a page that the file no longer has. Any thread may ask. */
bool mapped_file_was_cut(const struct mapped_file *file);

/* Lets these bytes take no memory until they are read again. Those outside the file are left. */
void mapped_file_release(const struct mapped_file *file, const void *bytes, size_t size_bytes);

void mapped_file_close(struct mapped_file *file);
