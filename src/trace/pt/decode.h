/* The branches of a recording's Intel PT trace, decoded on all cores. */
#pragma once

#include "replay/recording.h"
#include "trace/branch.h"

struct pt_options {
	/* 0 for one on each CPU. */
	unsigned int jobs;
	/* Also send the jumps within a function, which say nothing of its calls. */
	bool keeps_local_jumps;
};

/* Fails where this machine, or this build of sonde, cannot decode such a trace. */
MUST_CHECK struct sonde_error *pt_require_decoder(void);

/* Reads all of a freshly opened @recording. The result does not depend on the number of jobs. */
MUST_CHECK struct sonde_error *pt_decode(struct recording *recording,
					 const struct pt_options *options,
					 const struct branch_sink *sink);
