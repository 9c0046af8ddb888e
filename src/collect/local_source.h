/* This machine as a source of records: the workload, the capture, and the names of JIT code. */
#pragma once

#include "capture/capture.h"
#include "collect/plan.h"
#include "collect/source.h"
#include "runtime/launch.h"

/* What these point to must outlive the source. */
struct local_options {
	/* Opening may change its events. */
	struct plan *plan;
	const struct machine *machine;
	struct notes *notes;
	/* Send the command's standard output to standard error, because the recording has it. */
	bool divert_output;
	/* Optional: one more than the plan names. The source closes it. */
	struct collector *collector;
	/* Optional, as in struct capture_options. */
	struct sonde_error *(*on_mapping)(void *context, const struct mmap_record *mapping);
	void *context;
};

/* A zeroed one can be closed. */
struct local_source {
	struct record_source source;
	struct runtime_launch launch;
	struct workload *workload;
	struct capture *capture;
	/* Each is null unless it is needed. */
	struct jit_watch *jit_watch;
	struct node_litter *litter;
	collector_vec collectors;
	struct local_options given;
};

/* Creates the command's process and opens the events. Call it before any thread is started. */
MUST_CHECK struct sonde_error *local_source_open(struct local_source *local,
						 const struct local_options *options);
void local_source_close(struct local_source *local);
