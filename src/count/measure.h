/* A whole measurement from any source: its intervals, its repeats, and reruns for exact counts. */
#pragma once

#include "count/source.h"
#include "count/summary.h"

struct measure_options {
	/* Its events are copied for each run, and left as they are. */
	struct count_request request;
	/* Bits of enum count_split. */
	unsigned int split;
	/* 0 means until the user asks for a stop. */
	unsigned int runs;
	/* Start the command as often as it takes to count every event without multiplexing. */
	bool exact;
	/* Ends a run early. 0 means never. */
	uint64_t timeout_ns;

	/* If not 0, @on_interval is called this often, and once more at the end of a run. */
	uint64_t interval_ns;
	/* Ends a run after this many intervals. 0 means never. */
	unsigned int interval_limit;
	/* @time_ns is the end of the interval, from the start of the run. */
	struct sonde_error *(*on_interval)(void *context, const struct count_table *interval,
					   uint64_t time_ns);
	void *context;
};

/* Fills the zeroed @summary, and puts what weakens it in the request's notes. */
MUST_CHECK struct sonde_error *measure(struct count_source *source,
				       const struct measure_options *options,
				       struct count_summary *summary);
