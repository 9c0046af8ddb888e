/* A copy of a recording that is fit to be passed on: without what its programs had in memory. */
#pragma once

#include "replay/recording.h"

/* What to keep all the same. */
struct redact_options {
	bool keeps_arguments;
	/*
	 * Otherwise the copies of stacks and the registers are replaced by the call chains in them.
	 */
	bool keeps_stack_memory;
};

/*
 * Reads all of @recording, which is one file and freshly opened. Yields a nameless file, or another
 * descriptor of the same one if there is nothing to take out.
 */
MUST_CHECK struct sonde_error *redact_recording(struct recording *recording,
						const struct redact_options *options, int *fd);
