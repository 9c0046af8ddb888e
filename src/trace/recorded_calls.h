/* A recording as a source for a timeline: its Intel PT trace, or else its samples. */
#pragma once

#include "replay/recording.h"
#include "trace/branch.h"

/* Reads all of a freshly opened recording. Only samples have @inline_frames. */
MUST_CHECK struct sonde_error *recorded_calls_send(struct recording *recording, bool inline_frames,
						   unsigned int jobs,
						   const struct branch_sink *sink);
