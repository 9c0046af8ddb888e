/* From what the user wants to sample to finished attributes, which any machine can then open. */
#pragma once

#include "base/notes.h"
#include "event/event.h"
#include "event/scope.h"

enum call_graph_method {
	/* Copies of the stack, which the recorder unwinds into plain call chains. */
	CALL_GRAPH_AUTO,
	CALL_GRAPH_FP,
	/* Copies of the stack, which stay in the file. */
	CALL_GRAPH_DWARF,
	CALL_GRAPH_LBR,
	CALL_GRAPH_NONE,
};

enum {
	SAMPLING_MAX_STACK_BYTES = 65528
};

/* As a frequency: whatever the kernel allows. */
#define SAMPLING_HIGHEST_HZ UINT64_MAX

struct call_graph_choice {
	enum call_graph_method method;
	/* How much of the stack is copied, in whole words. 0 for the default. */
	uint32_t stack_bytes;
	/* With frame pointers, the most frames. 0 for the kernel's limit. */
	uint16_t depth;
};

/* Zeroed, these are the defaults. */
struct sampling_options {
	/* At most one of these. */
	uint64_t frequency_hz;
	uint64_t period;
	struct call_graph_choice call_graph;
	/* PERF_SAMPLE_BRANCH_* bits, or 0 for no branch stacks. */
	uint64_t branch_filter;
	/* PERF_SAMPLE_* bits to add to every event. */
	uint64_t extra_fields;
	/* Also record mappings that hold no code, for samples with data addresses. */
	bool data_mappings;
	/* Also record each context switch. */
	bool switch_records;
	bool no_inherit;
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
