/*
 * A measurement on a device, as a source of readings or of records. It either runs now, or ran
 * detached and is being fetched. A connection serves one of the first, or many of the second in
 * turn.
 */
#pragma once

#include "remote/command_proxy.h"
#include "remote/record_playback.h"

/* A zeroed one can be closed. It must not move. */
struct remote_run {
	/* For count_playback_new(). */
	struct journal journal;
	/* Its source is for the recorder. */
	struct record_playback records;
	const struct measurement *measurement;

	struct download download;
	struct command_proxy proxy;
	bool has_begun;
	bool has_ended;
	/* Of a detached run. */
	struct measurement stored_measurement;
	char *stored_failure;
};

/*
 * @measurement, which must outlive @run, begins when the source is started. See
 * command_proxy_open() for signals.
 */
MUST_CHECK struct sonde_error *remote_run_prepare(struct remote_run *run,
						  struct connection *connection,
						  const struct measurement *measurement,
						  const struct command_proxy_options *options);

/* The journal and the measurement are then those of the detached run. */
MUST_CHECK struct sonde_error *remote_run_fetch(struct remote_run *run,
						struct connection *connection, const char *label,
						struct notes *notes);

/* Copies what a fetched run's command wrote to its descriptor @stream, which is 1 or 2, to @fd. */
MUST_CHECK struct sonde_error *remote_run_copy_output(struct remote_run *run, int stream, int fd);

void remote_run_close(struct remote_run *run);
