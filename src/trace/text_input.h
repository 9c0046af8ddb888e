/* Samples from text, for the views that read a recording: `perf script`, or folded stacks. */
#pragma once

#include "replay/recording.h"

/* As recording_open(), but text is first made into a temporary recording. */
MUST_CHECK struct sonde_error *text_input_open(const struct recording_options *options,
					       struct recording **recording);
