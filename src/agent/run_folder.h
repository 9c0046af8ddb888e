/*
 * The folder in which a detached run keeps all that it has. Its files are open to everyone, so that
 * a user can stop and fetch a run that was started with --sudo. The agent's folder above is
 * private.
 */
#pragma once

#include "protocol/protocol.h"

#define RUN_JOURNAL "journal"
#define RUN_STDOUT "stdout"
#define RUN_STDERR "stderr"
/* Holds the name of the socket of agent/control.h. */
#define RUN_SOCKET_NAME "socket"
/* What the runs of version 1 of the protocol have in its place. Any byte stops them. */
#define RUN_FIFO "control"
#define RUN_STATE "state"
/* Only of a run that had more privileges than whoever fetches it may have. */
#define RUN_KERNEL_SYMBOLS "kallsyms"

/* Of the folder. Raise it when what is there can no longer be read as it stands. */
#define RUN_VERSION "1"

/* Of a fixed size, so that it can be rewritten on a full disk. */
struct run_state {
	/* First, in every version. */
	char version[8];
	uint64_t boot_id;
	/* On CLOCK_BOOTTIME. 0 until measuring has begun. */
	uint64_t begun_ns;
	uint64_t ended_ns;
	int32_t kind;
	int32_t exit_status;
	/* 0 unless it failed. */
	int32_t error_code;
	char error_message[1020];
};

/* Creates the file if need be, and opens it for writing from the start. */
MUST_CHECK struct sonde_error *run_folder_write(int folder_fd, const char *name, int *fd);
MUST_CHECK struct sonde_error *run_folder_read(int folder_fd, const char *name, int *fd);

MUST_CHECK struct sonde_error *run_state_save(int folder_fd, const struct run_state *state);
MUST_CHECK struct sonde_error *run_state_load(int folder_fd, struct run_state *state);

/* Differs from boot to boot. */
uint64_t run_boot_id(void);

enum {
	RUN_COPY_NAME_BYTES = 32
};

/* What the run's copy of a mapped file is called. An empty one says that the file was lost. */
const char *run_copy_name(const struct mmap_record *mapping, char name[RUN_COPY_NAME_BYTES]);

/* Opens the very file of @mapping by its path alone, as is left once its process has gone. */
int run_open_original(const struct mmap_record *mapping);
