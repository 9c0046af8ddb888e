/* Adding the timing of calls to a recording. */
#pragma once

#include "record/session.h"
#include "trace/function_finder.h"

struct call_timing_options {
	string_vec names;
	enum probe_method method;
	/* Further files of a device to look in. */
	string_vec binaries;
};

static inline void call_timing_options_free(struct call_timing_options *options)
{
	vec_free(&options->names);
	vec_free(&options->binaries);
}

/* Completes the plan and the options of @session. @finder starts zeroed, and must outlive that. */
MUST_CHECK struct sonde_error *call_timing_prepare(struct function_finder *finder,
						   const struct call_timing_options *options,
						   struct session_options *session);

/* Once that has ended: fails if some function was never found, and warns of what was missed. */
MUST_CHECK struct sonde_error *call_timing_assess(const struct function_finder *finder,
						  const struct call_summary *summary);
