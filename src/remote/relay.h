/* Makes a device's command seem to run here: passes on its streams, and the user's signals. */
#pragma once

#include <signal.h>

#include "remote/connection.h"

struct relay_options {
	/* Whether the command gets this process's standard input. Otherwise it gets none. */
	bool gives_input;
	/* Where its standard output goes. */
	int stdout_fd;
	struct notes *notes;
};

struct relay_thread {
	pthread_t id;
	bool is_running;
};

/* A zeroed one can be closed. */
struct relay {
	struct connection *connection;
	struct relay_options options;
	sigset_t earlier_mask;
	int signal_fd;
	/* Readable once the relay is closing. */
	int closing_fd;
	struct relay_thread input, output, signals;
};

/* From here on, SIGINT, SIGTERM and SIGHUP are blocked, so call this before starting threads. */
MUST_CHECK struct sonde_error *relay_open(struct relay *relay, struct connection *connection,
					  const struct relay_options *options);

/* Passes on those signals, the ones that have waited too. Call it once the measurement can take
 * them. */
MUST_CHECK struct sonde_error *relay_pass_signals(struct relay *relay);

/* Returns when all the output of a measurement that is over has been written. */
void relay_await_output(struct relay *relay);

/* Breaks the connection, as that is what its threads wait on. */
void relay_close(struct relay *relay);
