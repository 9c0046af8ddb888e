/*
 * The ways in which `sonde trace` finds out what a program called.
 *
 *	trace_choose_engine()
 *	trace_run()		the sink has every branch when this returns
 *	trace_finish()		waits for a command that has outlived its trace
 */
#pragma once

#include "collect/policy.h"
#include "perfdata/calls.h"
#include "record/session.h"
#include "replay/recording.h"
#include "trace/step.h"

enum trace_engine {
	ENGINE_AUTO,
	ENGINE_PT,
	ENGINE_STEP,
	ENGINE_SAMPLE,
};

/* What these point to must outlive the trace. */
struct trace_options {
	enum trace_engine engine;
	/* Null, or the function whose calls are of interest, and how many of them. It takes a
	 * shield. */
	const char *trigger;
	unsigned int snapshots;
	/* If not 0, only calls that take this long are of interest. That takes no shield. */
	uint64_t slower_than_ns;
	enum probe_method method;
	/* For ENGINE_PT. */
	bool with_kernel;
	uint64_t snapshot_bytes;

	/* With no events yet. Its sink has a path if the recording is to be kept. */
	struct session_options session;
	/* For ENGINE_SAMPLE. */
	struct event_wishes wishes;
	string_vec comms;
};

/* A zeroed one can be freed. It holds what the functions that the sink was given point to. */
struct trace {
	/* Only for ENGINE_STEP. */
	struct step_summary stepped;

	int exit_status;
	struct workload *workload;
	struct live_code *code;
	struct recording *recording;
};

/* Replaces ENGINE_AUTO by what the target can do, and refuses an engine that it cannot. */
MUST_CHECK struct sonde_error *trace_choose_engine(struct trace_options *options);

MUST_CHECK struct sonde_error *trace_run(struct trace *trace, const struct trace_options *options,
					 const struct branch_sink *sink);

/* Yields the command's exit status. */
MUST_CHECK struct sonde_error *trace_finish(struct trace *trace,
					    const struct trace_options *options, int *status);

void trace_free(struct trace *trace);
