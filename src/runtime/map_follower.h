/* Reading the perf map of one process as it grows. */
#pragma once

#include "os/jit_file.h"

enum {
	FOLLOWER_TAIL_BYTES = 64
};

/* A zeroed one is closed. */
struct map_follower {
	pid_t pid;
	struct jit_author author;
	/* The process's own /tmp, and the name under the PID that it knows itself by. */
	struct path_end folder;
	char name[32];

	/* As it was at the last look. All zero until there has been a map. */
	struct stat seen;
	uint64_t read_bytes;
	/* The last bytes that were read, by which a map that was written afresh is told. */
	char tail[FOLLOWER_TAIL_BYTES];
};

/* @assumed stands for a process that is gone already. */
void map_follower_open(struct map_follower *follower, pid_t pid, const struct jit_author *assumed);

/* Appends the lines that are new. It is cheap if there are none. */
MUST_CHECK struct sonde_error *map_follower_read(struct map_follower *follower,
						 struct buffer *lines);

void map_follower_close(struct map_follower *follower);
