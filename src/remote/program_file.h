/* A copy of a device's program or library, before anything is recorded. */
#pragma once

#include "remote/connection.h"

/* @name is a path, or is looked for on the device's PATH. The numbers are those of its stat(2). */
MUST_CHECK struct sonde_error *program_file_fetch(struct connection *connection, const char *name,
						  uint64_t *device, uint64_t *inode, int *fd);
