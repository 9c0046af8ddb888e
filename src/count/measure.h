/* A whole measurement from any source: its intervals, its repeats, and reruns for exact counts. */
#pragma once

#include "count/source.h"
#include "count/summary.h"
#include "os/cpu_groups.h"

struct measure_options {
	/* Its events are copied for each run, and left as they are. */
	struct count_request request;
	/* Bits of enum count_split. */
	unsigned int split;
	/* 0 means until the user asks for a stop. */
	unsigned int runs;
	/* Start the command as often as it takes to count every event without multiplexing. */
	bool exact;
	/* Requests from this one on get no warning that they rest on little. 0 means none. */
	size_t first_quiet_request;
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

	/* Multiplexed counts are not scaled. */
	bool keeps_raw;

	/* The rest is not sent to a device. With SPLIT_CPU, a row for each of these, if not null.
	 */
	const struct cpu_groups *cpu_groups;
	/* This much of the start of each run is left out, also from the other times here. */
	uint64_t delay_ns;
	/* Optional: called before and after each execution of the command, outside the counting. */
	struct sonde_error *(*before_run)(void *context);
	struct sonde_error *(*after_run)(void *context);
};

/* Fills the zeroed @summary, and puts what weakens it in the request's notes. */
MUST_CHECK struct sonde_error *measure(struct count_source *source,
				       const struct measure_options *options,
				       struct count_summary *summary);
