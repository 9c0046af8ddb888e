/*
 * A connection that stays open after `remote start`, as ssh's ControlMaster does, so that later
 * calls reach the runs with no login inside their windows. It steers runs, and does nothing else.
 */
#pragma once

#include "protocol/steering.h"
#include "remote/connection.h"

/* -1 if this user has a master for @target and @app, which may be null, or cannot have one. */
int control_master_listen(const struct target_address *target, const char *app);

/* Takes @listener_fd over. Returns when no run is going any more, or the connection is lost. */
void control_master_serve(int listener_fd, struct connection *connection);

/* As detach_steer(). Unless it @was_served, there is no master, and the caller has to log in. */
MUST_CHECK struct sonde_error *control_master_steer(const struct target_address *target,
						    const char *app,
						    const struct steering *steering,
						    bool *was_served);

/* Has the master, if there is one, leave now if no run needs it. */
void control_master_dismiss(const struct target_address *target, const char *app);
