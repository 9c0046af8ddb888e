/* From what the user wants to sample to finished attributes, which any machine can then open. */
#pragma once

#include "base/notes.h"
#include "event/event.h"
#include "event/scope.h"

/* As a frequency: whatever the kernel allows. */
#define SAMPLING_HIGHEST_HZ UINT64_MAX
/* The default where each sample wakes a reader, which makes it cost three times as much. */
#define SAMPLING_WAKING_HZ 199
/* A sample with a copy of the stack costs the workload several times as much as one without. */
#define SAMPLING_COPYING_HZ 991

/* Zeroed, these are the defaults. */
struct sampling_options {
	/* At most one of these. */
	uint64_t frequency_hz;
	uint64_t period;
	struct call_graph_choice call_graph;
	/* Stacks lack the kernel's callers. A sample in the kernel still has its own address. */
	bool user_chains_only;
	/* PERF_SAMPLE_BRANCH_* bits, or 0 for no branch stacks. */
	uint64_t branch_filter;
	/* PERF_SAMPLE_* bits to add to every event. */
	uint64_t extra_fields;
	/* Also record mappings that hold no code, for samples with data addresses. */
	bool data_mappings;
	/* Also record each context switch. */
	bool switch_records;
	bool no_inherit;
	/* Each sample is expected to wake a thread, so the default rate is lower. */
	bool wakes_reader;
	/* Sample waiting time too. The events are a clock and then context-switches. */
	bool off_cpu;
};

/*
 * Completes the attributes of @events for @scope on @machine. What an event already has in
 * sample_type or sample_period stands. The first event gets the bits that report mappings and
 * tasks.
 */
MUST_CHECK struct sonde_error *
sampling_configure(struct event_list *events, const struct sampling_options *options,
		   const struct scope *scope, const struct machine *machine, struct notes *notes);

/* How many samples of this kind a recorder can be counted on to take in each second. */
uint64_t sampling_capacity(const struct perf_event_attr *attr);

/* Lowers default rates to what a recorder keeps up with if all of the scope's CPUs are busy. */
MUST_CHECK struct sonde_error *sampling_fit_default_rates(struct event_list *events,
							  const struct scope *scope,
							  const struct machine *machine,
							  struct notes *notes);
