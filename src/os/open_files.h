/* The names of the files and sockets that other processes have open. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"

DEFINE_MAP(socket_name_map, uint64_t, const char *, hash_u64, equal_u64)

/* A zeroed one is ready. */
struct open_files {
	/* By inode, from the kernel's tables of sockets. */
	struct socket_name_map sockets;
	struct arena names;
	size_t name_count;
	/* Such a table can be long, so only a small part of the time goes into reading them. */
	uint64_t next_reading_ns;
};

/*
 * Writes a path, "pipe:[INODE]", "tcp 127.0.0.1:40312->127.0.0.1:5432" or the like. It is empty if
 * @fd is not open or may not be seen, and a name that does not fit keeps its end.
 */
void open_files_name(struct open_files *files, pid_t tid, int fd, char *name, size_t size_bytes);

void open_files_free(struct open_files *files);
