/* The flags of sonde trace, and its engines. */
#pragma once

#include "analysis/reconstruct.h"
#include "cli/record_flags.h"
#include "cli/timeline_flags.h"

enum trace_engine {
	ENGINE_AUTO,
	ENGINE_PT,
	ENGINE_STEP,
	ENGINE_SAMPLE,
};

struct trace_flags {
	enum trace_engine engine;
	const char *trigger;
	unsigned int snapshots;
	bool with_kernel;
	uint64_t snapshot_bytes;
	/* Its output is null unless the recording is to be kept. */
	struct record_flags record;
	struct timeline_options timeline;
};

struct trace_run {
	struct trace_flags *flags;
	const struct station *station;
	/* The timeline has standard output, so the command's goes to standard error. */
	bool diverts_output;
	struct timeline *timeline;
	struct reconstruction *reconstruction;
	struct notes *notes;
};

/* Each traces, writes the timeline, and yields the command's exit status. */
MUST_CHECK struct sonde_error *trace_by_stepping(const struct trace_run *run, int *status);
MUST_CHECK struct sonde_error *trace_by_recording(const struct trace_run *run, int *status);
