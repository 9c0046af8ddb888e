/* From a shell on a device to a running agent, which is copied there if need be. */
#pragma once

#include "base/notes.h"
#include "remote/transport.h"

struct deploy_options {
	/* Run the agent as root. */
	bool sudo;
	/* Null, or the only folder of the device below which the agent may be kept. */
	const char *folder;
	/* As for link_open(). */
	uint64_t silence_ns;
	struct notes *notes;
};

/* Afterwards the transport carries frames. */
MUST_CHECK struct sonde_error *deploy(struct transport *transport,
				      const struct deploy_options *options);
