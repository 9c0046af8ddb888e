/*
 * The command's standard streams. The agent puts pipes in the place of its own, for the command to
 * inherit, and keeps their other ends here.
 */
#pragma once

#include "protocol/wire.h"

struct streams {
	int input_fd;
	/* Standard output, then standard error. -1 once the host's has no reader. */
	int output_fds[2];
	/* Readable once the measurement is over. */
	int end_fd;
};

MUST_CHECK struct sonde_error *streams_open(struct streams *streams);

/* These answer ASK_INPUT and ASK_OUTPUT, each on its own thread. */
MUST_CHECK struct sonde_error *streams_give_input(struct streams *streams, struct wire *request);
MUST_CHECK struct sonde_error *streams_take_output(struct streams *streams, struct wire *request,
						   struct wire *reply);

/* What is in the pipes now is the last output. A daemon that holds them open is not waited for. */
void streams_end(struct streams *streams);
