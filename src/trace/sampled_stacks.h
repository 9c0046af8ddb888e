/* A recording's samples as a source for a timeline. */
#pragma once

#include "replay/filter.h"
#include "replay/recording.h"
#include "replay/stack_filter.h"
#include "trace/branch.h"

struct call_options {
	unsigned int jobs;
	/* The rest applies only to samples. */
	bool inline_frames;
	/* As in struct sample_filter. A thread may have had one of these names for only a while. */
	string_vec comms;
	struct stack_filter stacks;
	struct job_choice jobs_chosen;
};

/* Sends every sample of a freshly opened recording. What casts doubt on them goes to its notes. */
MUST_CHECK struct sonde_error *sampled_stacks_send(struct recording *recording,
						   const struct call_options *options,
						   const struct branch_sink *sink);
