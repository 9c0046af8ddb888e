/* Following one chunk of a trace through the code, with libipt's block decoder. */
#pragma once

#include "trace/pt/code.h"
#include "trace/pt/input.h"

enum pt_problem {
	PROBLEM_OVERFLOW = 1,
	PROBLEM_LOSS,
	/* Lower values are libipt's own errors, negated. */
};

/* A branch, in a form that needs no lock to make. */
struct pt_step {
	uint64_t time_ns;
	/* Either may be null. */
	struct pt_place *from, *to;
	int32_t pid, tid;
	/* An enum branch_kind. */
	uint8_t kind;
	bool stops_trace;
	bool in_transaction;
	/* The thread only shares the CPU with a gap, and need not be traced at all. */
	bool is_bystander;
	/* An enum pt_problem, or the CPU's frequency in units of 100 MHz. */
	int16_t value;
};

typedef VEC(struct pt_step) pt_step_vec;

struct pt_flow_task {
	const struct pt_input *input;
	const struct pt_stream *stream;
	const struct pt_chunk *chunk;
	bool keeps_local_jumps;
};

/*
 * Appends the chunk's steps, whose times never fall. If the CPU was being traced at its start, the
 * first is a BRANCH_START, even where the chunk before simply goes on.
 */
MUST_CHECK struct sonde_error *pt_flow_decode(const struct pt_flow_task *task, struct pt_code *code,
					      pt_step_vec *steps);

/* Appends what a BRANCH_ERROR step means. */
void pt_flow_explain(const struct pt_step *step, struct buffer *text);
