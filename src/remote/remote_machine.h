/* A device as a struct machine, for resolving events and for `list` and `doctor`. */
#pragma once

#include "remote/connection.h"

/* A file that was read before it was asked for, to save round trips. */
struct early_file {
	const char *path;
	const void *bytes;
	size_t size_bytes;
	struct sonde_error *error;
};

/* Set @connection and zero the rest. It is for one thread, and must not move. */
struct remote_machine {
	struct connection *connection;
	VEC(struct early_file) early_files;
	struct arena arena;
};

struct machine remote_machine_use(struct remote_machine *remote);
void remote_machine_free(struct remote_machine *remote);
