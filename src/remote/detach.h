/*
 * Runs that go on after the connection has closed, each under a label. remote/run.h fetches them.
 */
#pragma once

#include "remote/connection.h"

/* Returns once measuring has begun. It replaces a run of that label that has ended. */
MUST_CHECK struct sonde_error *detach_start(struct connection *connection, const char *label,
					    const struct measurement *measurement);

/* Returns once the run's data are complete. It is an error if the run has failed. */
MUST_CHECK struct sonde_error *detach_stop(struct connection *connection, const char *label);

/* Deletes a run that has ended. */
MUST_CHECK struct sonde_error *detach_remove(struct connection *connection, const char *label);

/* The strings live in @arena. */
MUST_CHECK struct sonde_error *detach_list(struct connection *connection, struct arena *arena,
					   detached_state_vec *states);
