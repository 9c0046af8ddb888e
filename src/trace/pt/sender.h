/* From decoded steps, in time order, to the records of a branch sink. */
#pragma once

#include "trace/pt/flow.h"

/* What a CPU, or a buffer, was doing as of its latest step. */
struct pt_cpu_state {
	bool is_tracing;
	int32_t pid, tid;
	int16_t frequency;
};

/* Set the first two, and leave the rest zero. */
struct pt_sender {
	const struct pt_input *input;
	const struct branch_sink *sink;
	uint64_t sent;
	/* The threads that have been seen, each with its latest frequency. */
	struct index_map threads;
	struct buffer text;
};

MUST_CHECK struct sonde_error *pt_sender_take(struct pt_sender *sender, struct pt_cpu_state *cpu,
					      const struct pt_step *step);
void pt_sender_free(struct pt_sender *sender);
