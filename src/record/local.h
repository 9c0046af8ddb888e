/* This machine as a source of records: the workload, the capture, and the names of JIT code. */
#pragma once

#include "capture/capture.h"
#include "record/source.h"
#include "runtime/launch.h"

struct local_options {
	/* Its workload and its hook for forks are the source's to fill in. */
	struct capture_options capture;
	/* Null, or what to run. */
	char *const *command;
	/* Send the command's standard output to standard error, because the recording has it. */
	bool divert_output;
	/* See runtime_prepare_launch(). */
	bool runtime_support;
};

/* A zeroed one can be closed. */
struct local_source {
	struct record_source source;
	/* Its notice, if it has one, is for the user. */
	struct runtime_launch launch;
	struct workload *workload;
	struct capture *capture;
	/* Each is null unless it is needed. */
	struct jit_watch *jit_watch;
	struct node_litter *litter;
	/* As the caller gave them, for its hook. */
	struct capture_options given;
};

/* Creates the command's process and opens the events. Call it before any thread is started. */
MUST_CHECK struct sonde_error *local_source_open(struct local_source *local,
						 const struct local_options *options);
void local_source_close(struct local_source *local);
