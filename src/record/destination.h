/*
 * The file that a recording goes to. Unlike other results it takes its name while it is still being
 * written, so that it is there after a crash; but not before recording has begun, so that a
 * mistyped command displaces nothing.
 */
#pragma once

#include "base/error.h"

struct destination {
	int fd;
	/* For messages. */
	const char *name;
	/* A pipe or a device, which takes perf.data's pipe mode. */
	bool is_stream;
	/* Null for a stream. The second is null too once the file is installed. */
	char *path;
	char *temporary_path;
};

/* @destination starts with an fd of -1. "-" is standard output. Only its owner can read a file. */
MUST_CHECK struct sonde_error *destination_open(struct destination *destination, const char *path);

/* Gives the file its name. What had that name becomes NAME.old. */
MUST_CHECK struct sonde_error *destination_install(struct destination *destination);

/* Removes a file that was not installed. */
void destination_close(struct destination *destination);
