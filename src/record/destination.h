/*
 * The file that a recording goes to. Unlike other results it takes its name while it is still being
 * written, so that it is there after a crash; but not before recording has begun, so that a
 * mistyped command displaces nothing.
 *
 * NAME is always the latest run, and a run that fails costs no earlier success:
 *
 *	NAME.old	the whole recording before it
 *	NAME.kept-N	the first two that were pushed out of there since a run last succeeded
 *	NAME.partial	the last one before it that its recorder could not finish
 */
#pragma once

#include "base/path.h"

struct destination {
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
 * @destination starts with an fd of -1. "-" is standard output. Only its owner can read a file.
 * A path that another recorder is writing to is refused.
 */
MUST_CHECK struct sonde_error *destination_open(struct destination *destination, const char *path);

/* Gives the file its name, and moves aside what had that name. */
MUST_CHECK struct sonde_error *destination_install(struct destination *destination);

/* Says that the run has succeeded, so that NAME.kept-N may go. */
void destination_confirm(const struct destination *destination);

/* Removes a file that was not installed. */
void destination_close(struct destination *destination);
