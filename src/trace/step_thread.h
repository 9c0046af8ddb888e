/* From the stops of one single-stepped thread to its branches. */
#pragma once

#include "trace/branch.h"
#include "trace/live_code.h"
#include "workload/exclusive.h"

/* What all stepped threads share. */
struct step_context {
	struct tracer *tracer;
	struct live_code *code;
	const struct branch_sink *sink;
	uint64_t instructions;
};

/* The call of a function, to whose end a thread is stepped. */
struct step_call {
	/* At its entry. 0 if the thread is stepped for as long as it lives. */
	uint64_t sp;
	/* Null where a call pushes its return address, so that @sp alone tells when it is over. */
	const struct function *caller;
	/* Where a signal handler began, while that runs on a stack above the call's. Else 0. */
	uint64_t handler_sp;
};

/* Set @pid, @tid and @time, and leave the rest zero. */
struct step_thread {
	int32_t pid, tid;
	/* Goes up by one with each of its instructions. */
	uint64_t time;
	bool has_started;
	struct step_call call;
	bool call_is_over;

	/* Where it was last resumed, and what it found there. */
	uint64_t pc, sp;
	struct step_instruction instruction;
	bool in_syscall;
	bool in_sigreturn;
	struct exclusive_sequence exclusive;
};

/* For a thread that stands at a function's entry: @call_is_over is set when that call is. */
MUST_CHECK struct sonde_error *step_thread_limit_to_call(struct step_thread *thread,
							 struct step_context *context,
							 const struct tracee *tracee);

/* Sends the branch that led to @stop, if any did. Not for a birth, an exec or the end. */
MUST_CHECK struct sonde_error *
step_thread_take(struct step_thread *thread, struct step_context *context, const struct stop *stop);

/* Lets it run one instruction. */
MUST_CHECK struct sonde_error *
step_thread_resume(struct step_thread *thread, struct step_context *context, struct tracee *tracee);

/* Ends its frames. */
MUST_CHECK struct sonde_error *step_thread_end(const struct step_thread *thread,
					       const struct step_context *context);
