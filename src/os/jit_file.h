/*
 * The files in which a process names the code that it makes: perf maps and jitdump. Only a PID ties
 * them to the process, and anyone may put a file of that name there, so the recorder and every
 * reader open them by the one rule here.
 */
#pragma once

#include "base/buffer.h"
#include "base/path.h"

#define JIT_MAP_FOLDER "/tmp"
#define JIT_MAP_NAME_FORMAT "perf-%d.map"

/*
 * In a perf map that sonde saved, this and a hexadecimal time stand on a line before the lines that
 * appeared after that time. The number is the version of this convention.
 */
#define JIT_MAP_TIME_MARK "#sonde-1-time"

/* The process that a file must be from. */
struct jit_author {
	/* sonde's own where that is not known. */
	uid_t user;
	/* On the wall clock. An older file is some earlier process's. */
	uint64_t started_ns;
};

/* Leaves @author alone if the process is gone. */
bool jit_author_identify(pid_t pid, struct jit_author *author);

/*
 * Opens a regular file of the author's, or one of root's or ours that the author could read. A file
 * that is absent or older than the process is no error, and leaves @fd alone.
 */
MUST_CHECK struct sonde_error *jit_file_open(struct path_request where,
					     const struct jit_author *author, int *fd);

/* Whether the running process @pid has a perf map or a jitdump. */
bool jit_process_writes_names(pid_t pid);

/*
 * Appends the lines of a map from *@offset on, each with a line feed, and moves *@offset past them.
 * Holes and whatever else cannot be a line take no memory. While the map @may_grow, a last line
 * with no end is left for later.
 */
MUST_CHECK struct sonde_error *jit_map_read(int fd, const char *name, bool may_grow,
					    uint64_t *offset, struct buffer *lines);
