/*
 * Where a result is written. A regular file is replaced only when all of the new content is safely
 * there, so that a failure never damages what was there before.
 */
#pragma once

#include "base/error.h"

struct outfile {
	FILE *stream;
	char *path;
	/* @path with its links resolved. Null when writing in place, as to a device or a pipe. */
	char *final_path;
	/* Null while the new file has no name. */
	char *temporary_path;
};

/* A null @path or "-" means standard output. */
MUST_CHECK struct sonde_error *outfile_open(struct outfile *file, const char *path);

/* The same for a file that only its owner may read, whatever it replaces. */
MUST_CHECK struct sonde_error *outfile_open_private(struct outfile *file, const char *path);

/* Reports any write to the stream that failed, or else puts the file in place. */
MUST_CHECK struct sonde_error *outfile_commit(struct outfile *file);

/* Discards what was not committed. Accepts a zeroed outfile. */
void outfile_close(struct outfile *file);
