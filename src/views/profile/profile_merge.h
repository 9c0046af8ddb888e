/* From tallies to a profile: naming each distinct site once, and adding up. */
#pragma once

#include "views/profile/tally.h"

/* What one tally gained from one stretch of the recording. */
struct tally_span {
	unsigned int tally;
	struct tally_mark start;
	struct tally_mark end;
};

/*
 * @spans cover the tallies, in the order of the recording. Taking them in that order numbers
 * everything by its first appearance, however the stretches were shared out. A finished tally loses
 * its stacks. Others are left as they are, so a live view can go on adding to them and merge again.
 */
MUST_CHECK struct sonde_error *profile_merge(const struct recording *recording,
					     const struct sample_options *options,
					     struct tally *const *tallies, size_t tally_count,
					     const struct tally_span *spans, size_t span_count,
					     struct profile *profile);
