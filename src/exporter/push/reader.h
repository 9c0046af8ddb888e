/*
 * Builds a file's batch in a child process. A file that crashes its reader, or exhausts its memory,
 * would otherwise end each new pusher in turn, and so hold up all later files.
 */
#pragma once

#include "exporter/push/batch.h"

/* As batch_build(). A crash is an error of SONDE_ERROR_FORMAT, but being killed is not. */
MUST_CHECK struct sonde_error *reader_build_batch(int fd, const struct layout_file *file,
						  const struct push_settings *settings,
						  struct batch *batch);
