/* Whole-file reads and writes, with errors that name the file. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/*
 * Appends the content of @path, which may be in /proc or /sys. More than @limit_bytes is an error.
 */
MUST_CHECK struct sonde_error *file_read(const char *path, size_t limit_bytes,
					 struct buffer *content);

/* The same for the rest of an open file. @name is for messages. */
MUST_CHECK struct sonde_error *fd_read_all(int fd, const char *name, size_t limit_bytes,
					   struct buffer *content);

/* Reads a short kernel attribute without its trailing white space. */
MUST_CHECK PRINTF_LIKE(2, 3) struct sonde_error *file_read_attribute(struct buffer *value,
								     const char *path_format, ...);

/* Opens @path for reading, where "-" is standard input. Yields its name for messages. */
MUST_CHECK struct sonde_error *file_open_input(const char *path, int *fd, const char **name);

/* Reads until @size_bytes have come or the input ends. @name is for messages. */
MUST_CHECK struct sonde_error *fd_read_fully(int fd, void *bytes, size_t size_bytes,
					     size_t *read_bytes, const char *name);

MUST_CHECK struct sonde_error *fd_write_fully(int fd, const void *bytes, size_t size_bytes,
					      const char *name);

/* Makes the empty file @to a reflink or a copy of all of @from, whose position stays. */
MUST_CHECK struct sonde_error *fd_copy(int from, int to);

/* Follows links. False for what is not there. */
bool file_is_regular(const char *path);

/* "-", or another name for the file or pipe that is standard output, such as /dev/stdout. */
bool path_is_standard_output(const char *path);

/* Like `mkdir -p`. */
MUST_CHECK struct sonde_error *directory_create(const char *path, mode_t mode);

/* What follows the last slash. */
static inline const char *path_last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
