/*
 * Where a recording goes: a descriptor or a path. Unlike other results, a file at a path takes its
 *name while it is still being written, so that it is there after a crash; but not before recording
 *has begun, so that a mistyped command displaces nothing.
 *
 * NAME is always the latest run, and a run that fails costs no earlier success:
 *
 *	NAME.old	the whole recording before it
 *	NAME.kept-N	the first two that were pushed out of there since a run last succeeded
 *	NAME.partial	the last one before it that its recorder could not finish
 */
#pragma once

#include "base/notes.h"
#include "base/path.h"

struct sink_options {
	/* "-" is standard output. If null, the recording goes to @fd, which stays the caller's. */
	const char *path;
	/* A pipe, or an empty file. */
	int fd;
};

struct sink {
	/* Locked, so that other recorders see that the file is in use. */
	int fd;
	/* For messages. */
	const char *name;
	/* A pipe or a device, which takes perf.data's pipe mode. */
	bool is_stream;
	struct path_end place;
	/* What the file is called until it is installed. Empty afterwards. */
	char draft_name[NAME_MAX + 1];
};

/*
 * @sink starts with an fd of -1. Only its owner can read a file.
 * A path that another recorder is writing to is refused.
 */
MUST_CHECK struct sonde_error *sink_open(struct sink *sink, const struct sink_options *options);

/* Gives the file its name, and moves aside what had that name. */
MUST_CHECK struct sonde_error *sink_install(struct sink *sink);

/* For a file beside @path, which is hidden until sink_rename() names it. */
MUST_CHECK struct sonde_error *sink_open_unnamed(struct sink *sink, const char *path);

/* Gives the file another name in its folder, unless that @is_taken. */
MUST_CHECK struct sonde_error *sink_rename(struct sink *sink, const char *name, bool *is_taken);

/* Tells the user what the file whose name is @name and @suffix has come to. @remark may be empty.
 */
void sink_announce(const char *name, const char *suffix, uint64_t samples, uint64_t size_bytes,
		   const char *remark, struct notes *notes);

/* Says that the run has succeeded, so that NAME.kept-N may go. */
void sink_confirm(const struct sink *sink);

/* Removes a file that was not installed. The sink can then be opened again. */
void sink_close(struct sink *sink);
