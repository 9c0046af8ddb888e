/*
 * The work of a sampling process: one session over all CPUs, into the folder, which it also prunes.
 *
 * A session holds on to every binary, unwind table and runtime's frame that it has met, and cannot
 * take in a new CPU. So now and then it asks for a successor, and the two change over at one
 * instant: each sample is kept by exactly one of them.
 */
#pragma once

#include "exporter/continuous/shared.h"

struct sampling_request {
	const struct continuous_options *options;
	struct continuous_shared *shared;
	/* The second is null unless there is one to take over from. */
	struct sampling_turn *turn, *predecessor;
	/* Takes each struct sampling_message, without blocking. */
	int pipe_fd;
};

/* Returns whether it lasted until its turn was over, or until a signal asked it to stop. */
bool sampling_run(const struct sampling_request *request);
