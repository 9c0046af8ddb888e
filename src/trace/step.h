/*
 * Exact branches on any CPU, by single-stepping a workload. Time is counted in instructions: each
 * thread counts its own, starting from the count of the thread that created it.
 */
#pragma once

#include "os/machine.h"
#include "trace/branch.h"
#include "trace/live_code.h"
#include "workload/workload.h"

struct step_options {
	/* Attached, and with its command held. It is released, and no longer traced afterwards. */
	struct workload *workload;
	const struct scope *scope;
	const struct machine *machine;
	struct live_code *code;
	/* Null, or the function whose calls are all that is stepped, and how many of them. */
	const char *trigger;
	unsigned int call_count;
	/* Optional. Nothing that the workload does from then on is missed. */
	void (*on_ready)(const struct step_options *options);
	struct notes *notes;
};

struct step_summary {
	uint64_t instructions;
	unsigned int calls;
};

/* Call it behind shield_raise(). It is an error if the trigger is never called. */
MUST_CHECK struct sonde_error *step_run(const struct step_options *options,
					const struct branch_sink *sink,
					struct step_summary *summary);
