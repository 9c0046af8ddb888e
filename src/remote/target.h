/* Where something is measured: this machine, or a device at the end of a connection. */
#pragma once

#include "remote/command_proxy.h"
#include "remote/remote_machine.h"

/*
 * For this machine, set @machine and leave the rest zeroed. It must not move once it is connected.
 */
struct target {
	struct machine machine;
	struct connection *connection;
	const char *url;
	/* Other devices are at work beside it, so its command gets no input. */
	bool is_one_of_several;

	struct remote_machine remote;
};

MUST_CHECK struct sonde_error *target_connect(struct target *target,
					      const struct target_address *address,
					      const struct deploy_options *options);
void target_close(struct target *target);

/* Makes the zeroed @target use the connection of @lender, and ask the device everything anew. */
void target_borrow(struct target *target, const struct target *lender);
void target_return(struct target *target);

/* How a command on the target's device is to reach the terminal. */
struct command_proxy_options target_proxy_options(const struct target *target, struct notes *notes);
