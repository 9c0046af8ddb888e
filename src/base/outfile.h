/*
 * Where a result is written. A regular file is replaced only when all of the new content is safely
 * there, so that a failure never damages what was there before.
 */
#pragma once

#include "base/error.h"

struct outfile {
	FILE *stream;
	char *path;
	/* Null when writing in place: to standard output, a device or a pipe. */
	char *temporary_path;
};

/* A null @path or "-" means standard output. */
MUST_CHECK struct sonde_error *outfile_open(struct outfile *file, const char *path);

/* Reports any write to the stream that failed, or else puts the file in place. */
MUST_CHECK struct sonde_error *outfile_commit(struct outfile *file);

/* Discards what was not committed. Accepts a zeroed outfile. */
void outfile_close(struct outfile *file);
