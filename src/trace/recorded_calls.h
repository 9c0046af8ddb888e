/* A recording as a source for a timeline: its Intel PT trace, or else its samples. */
#pragma once

#include "replay/recording.h"
#include "trace/branch.h"
#include "trace/sampled_stacks.h"

/* Reads all of a freshly opened recording. */
MUST_CHECK struct sonde_error *recorded_calls_send(struct recording *recording,
						   const struct call_options *options,
						   const struct branch_sink *sink);
