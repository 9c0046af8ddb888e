/*
 * Runs that go on after the connection has closed, each under a label. remote/run.h fetches them.
 */
#pragma once

#include "remote/connection.h"

/* Returns once measuring has begun. It replaces a run of that label that has ended. */
MUST_CHECK struct sonde_error *detach_start(struct connection *connection, const char *label,
					    bool is_paused, const struct measurement *measurement);

/* A stop returns once the runs' data are complete. It is an error if one of them has failed. */
MUST_CHECK struct sonde_error *detach_steer(struct connection *connection,
					    const struct steering *steering);

/* Deletes a run that has ended. */
MUST_CHECK struct sonde_error *detach_remove(struct connection *connection, const char *label);

/* The strings live in @arena. */
MUST_CHECK struct sonde_error *detach_list(struct connection *connection, struct arena *arena,
					   detached_state_vec *states);
