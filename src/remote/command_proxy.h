/* Makes a device's command seem to run here: passes on its streams, and the user's signals. */
#pragma once

#include <signal.h>

#include "remote/connection.h"

struct command_proxy_options {
	/* Whether the command gets this process's standard input. Otherwise it gets none. */
	bool gives_input;
	/* Where its standard output goes. */
	int stdout_fd;
	struct notes *notes;
};

struct command_proxy_thread {
	pthread_t id;
	bool is_running;
};

/* A zeroed one can be closed. */
struct command_proxy {
	struct connection *connection;
	struct command_proxy_options options;
	sigset_t earlier_mask;
	int signal_fd;
	/* Readable once the proxy is closing. */
	int closing_fd;
	struct command_proxy_thread input, output, signals;
};

/* From here on, SIGINT, SIGTERM and SIGHUP are blocked, so call this before starting threads. */
MUST_CHECK struct sonde_error *command_proxy_open(struct command_proxy *proxy,
						  struct connection *connection,
						  const struct command_proxy_options *options);

/* Passes on those signals, the ones that have waited too. Call it once the measurement can take
 * them. */
MUST_CHECK struct sonde_error *command_proxy_pass_signals(struct command_proxy *proxy);

/* Returns when all the output of a measurement that is over has been written. */
void command_proxy_await_output(struct command_proxy *proxy);

/* Breaks the connection, as that is what its threads wait on. */
void command_proxy_close(struct command_proxy *proxy);
