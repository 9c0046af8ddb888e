/* A recording's samples as a source for a timeline. */
#pragma once

#include "replay/recording.h"
#include "trace/branch.h"

/* Sends every sample of a freshly opened recording. What casts doubt on them goes to its notes. */
MUST_CHECK struct sonde_error *sampled_stacks_send(struct recording *recording, bool inline_frames,
						   unsigned int jobs,
						   const struct branch_sink *sink);
