/*
 * Where a result is written. A regular file is replaced only when all of the new content is safely
 * there, so that a failure never damages what was there before.
 */
#pragma once

#include "base/path.h"

struct outfile {
	FILE *stream;
	/* For messages. */
	char *path;
	/* Open until the file has its name. It never is for a device or a pipe. */
	struct path_end place;
	/* Empty while the new file has no name. */
	char temporary_name[64];
};

/* A null @path or "-" means standard output. */
MUST_CHECK struct sonde_error *outfile_open(struct outfile *file, const char *path);

/* The same for a file that only its owner may read, whatever it replaces. */
MUST_CHECK struct sonde_error *outfile_open_private(struct outfile *file, const char *path);

/* The same to add to a file, which then changes as it is written. */
MUST_CHECK struct sonde_error *outfile_open_to_append(struct outfile *file, const char *path);

/*
 * Reports any write to the stream that failed, or else puts the file in place. More may be written
 * and committed afterwards, for a file that is to be followed. A closed pipe is no
 * failure: the command still has its verdict to give.
 */
MUST_CHECK struct sonde_error *outfile_commit(struct outfile *file);

/* Discards a file that was never committed. Accepts a zeroed outfile. */
void outfile_close(struct outfile *file);

/* Whether @stream is a pipe or a socket that nobody reads any more. */
bool stream_is_abandoned(FILE *stream);

/* Reports any write to @stream that failed, unless it is abandoned. */
MUST_CHECK struct sonde_error *stream_flush(FILE *stream, const char *name);
