/* Filling an empty timeline with the calls that an input shows. */
#pragma once

#include "replay/recording.h"
#include "trace/sampled_stacks.h"
#include "views/timeline/timeline.h"

/* Its Intel PT trace, or else its samples. Reads all of a freshly opened recording. */
MUST_CHECK struct sonde_error *timeline_read_recording(struct timeline *timeline,
						       struct recording *recording,
						       const struct call_options *options);

/* The text of `perf script`. Of @input, the descriptor is read, and the path is for messages. */
MUST_CHECK struct sonde_error *timeline_read_text(struct timeline *timeline,
						  const struct recording_options *input);
