/* Copying a file from a device. */
#pragma once

#include "remote/connection.h"

/* Writes the file that LANE_FILE has open to @fd. With a @stage, it shows its progress. */
MUST_CHECK struct sonde_error *download_file(struct connection *connection, int fd,
					     struct notes *notes, const char *stage);
