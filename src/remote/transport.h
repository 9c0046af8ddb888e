/* The user's own ssh, adb, command or socket, with a shell on a device. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "remote/target_address.h"

/* A zeroed one is closed. */
struct transport {
	bool is_open;
	/* 0 for a socket. */
	pid_t pid;
	/* The shell's standard input and output. */
	int fd;
	/* Holds what came on standard error, up to a limit. */
	int words_fd;
};

/* Call it on the main thread: the program is ended when the calling thread ends. */
MUST_CHECK struct sonde_error *transport_open(struct transport *transport,
					      const struct target_address *target);

/* Appends the last lines that the program and the device wrote to standard error. */
void transport_last_words(const struct transport *transport, struct buffer *words);

/* Ends the shell's input, and gives the far end @patience_ms to close its output. */
void transport_drain(struct transport *transport, int patience_ms);

/* Ends the shell's input, and adds the last words to @error. */
MUST_CHECK struct sonde_error *transport_explain(struct transport *transport,
						 struct sonde_error *error);

void transport_close(struct transport *transport);
