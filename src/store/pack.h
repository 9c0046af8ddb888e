/* Packs: a recording and the files that name its code, in one file for another machine. */
#pragma once

#include "base/notes.h"
#include "store/file_set.h"

/* Whether the regular file @fd starts as a pack does. Its position does not change. */
bool pack_recognise(int fd);

/*
 * Unpacks @fd into files that have no name and vanish when closed, so that a pack chooses no path
 * and leaves nothing behind. Yields the recording, and adds the rest to @files.
 */
MUST_CHECK struct sonde_error *pack_read(int fd, struct notes *notes, int *recording_fd,
					 struct file_set *files);

/* The caller checks @stream for errors. */
MUST_CHECK struct sonde_error *pack_write(FILE *stream, int recording_fd, struct file_set *files,
					  struct notes *notes);
