/* The host's end of a connection to an agent. Any thread may use it, unless a function says no. */
#pragma once

#include "protocol/link.h"
#include "remote/deploy.h"

struct connection;

/* On the main thread, before any other has started. */
MUST_CHECK struct sonde_error *connection_open(const struct target_address *target,
					       const struct deploy_options *options,
					       struct connection **connection);

/* A measurement that was not parted from ends, with all that it started. No other thread may be at
 * work. */
void connection_close(struct connection *connection);
DEFINE_CLEANUP(struct connection, connection_close)

/* Says that the measurement was seen to its end. If all was well until now, connection_check()
 * stays so. */
void connection_part(struct connection *connection);

/* Makes every call fail with @reason, which it consumes, those that wait too. */
void connection_break(struct connection *connection, struct sonde_error *reason);

/* Callers of a struct machine take many failures for answers, so ask this before trusting them. */
MUST_CHECK struct sonde_error *connection_check(struct connection *connection);

/* Sends a request and does not wait. */
MUST_CHECK struct sonde_error *connection_send(struct connection *connection, enum lane lane,
					       enum message_type type, const struct wire *request);

/* Sends the measurement and its command a signal. A failure shows in the measurement's journal. */
void connection_signal(struct connection *connection, int signal);

/* Sends what @wire holds, and turns it to reading the answer. */
MUST_CHECK struct sonde_error *connection_call(struct connection *connection, enum lane lane,
					       enum message_type type, struct wire *wire);

/* A file or journal on its way, with several reads in flight to hide the delay of the line. */
struct download {
	struct connection *connection;
	enum lane lane;
	/* Starts at 0. */
	unsigned int unanswered;
};

/* Replaces the content of @piece. An empty one is the end, and the lane is then free again. */
MUST_CHECK struct sonde_error *download_next(struct download *download, struct buffer *piece);

/* Gives up the rest of a file, and frees the lane. */
void download_abandon(struct download *download);
