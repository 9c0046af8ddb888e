/* This machine as a source of records: the workload, the capture, and the names of JIT code. */
#pragma once

#include "capture/capture.h"
#include "collect/call_sites.h"
#include "collect/plan.h"
#include "collect/source.h"

/* What these point to must outlive the source. */
struct local_options {
	/* Opening may change its events. */
	struct plan *plan;
	const struct machine *machine;
	struct notes *notes;
	/* Send the command's standard output to standard error, because the recording has it. */
	bool divert_output;
	/* Optional: one more, after those that the plan names. The source closes it. */
	struct collector *collector;
	/* Optional: where calls are timed, it finds the sites in place of the plan. */
	struct site_finder *site_finder;
	/* Optional, as in struct calls_options. */
	struct call_sink *call_observer;
	/* Optional, as in struct capture_options. */
	struct sonde_error *(*on_mapping)(void *context, const struct mmap_record *mapping);
	void *context;
};

/* A zeroed one can be closed. */
struct local_source {
	struct record_source source;
	struct workload *workload;
	struct capture *capture;
	/* Null unless it is needed. */
	struct jit_watch *jit_watch;
	collector_vec collectors;
	struct local_options given;
};

/* Creates the command's process and opens the events. Call it before any thread is started. */
MUST_CHECK struct sonde_error *local_source_open(struct local_source *local,
						 const struct local_options *options);
void local_source_close(struct local_source *local);
