#include "analysis/recorded_calls.h"

#include "analysis/sampled_stacks.h"
#include "branch/pt/decode.h"
#include "perfdata/intel_pt.h"

struct sonde_error *recorded_calls_send(struct recording *recording, bool inline_frames,
					unsigned int jobs, const struct branch_sink *sink)
{
	if (intel_pt_find_event(recording->meta))
		return pt_decode(recording, &(struct pt_options){ .jobs = jobs }, sink);
	return sampled_stacks_send(recording, inline_frames, jobs, sink);
}
