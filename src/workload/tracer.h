/*
 * A workload under ptrace, with every thread and child that it starts. Job control, exec and the
 * order in which the kernel reports things are dealt with here. Only one thread may use a tracer.
 */
#pragma once

#include "os/machine.h"
#include "workload/tracee.h"
#include "workload/workload.h"

enum stop_kind {
	/* Nothing is waiting. */
	STOP_NONE,
	/* For no reason of its own: it is new, was interrupted, or has been continued. */
	STOP_PAUSE,
	/* It is about to get a signal. */
	STOP_SIGNAL,
	STOP_STEP,
	/* A step has taken it to the first instruction of a signal handler. */
	STOP_HANDLER_ENTRY,
	STOP_SYSCALL_END,
	/* It stands at a breakpoint, which may have been lifted since. */
	STOP_BREAKPOINT,
	/* These two come in the middle of a system call. */
	STOP_BIRTH,
	STOP_EXEC,
	/* It is not to be resumed, and is valid only until the next stop is taken. */
	STOP_END,
};

struct stop {
	enum stop_kind kind;
	struct tracee *tracee;
	/* With STOP_BIRTH: the new thread, whose own first stop comes later. */
	struct tracee *child;
	/* With STOP_EXEC: the ID that the thread had before it took that of its process. */
	pid_t former_tid;
};

struct tracer;

/* Takes hold of the processes of @scope or else of the held command, without stopping them. */
MUST_CHECK struct sonde_error *tracer_new(struct workload *workload, const struct scope *scope,
					  const struct machine *machine, struct tracer **tracer);

/* Lifts all breakpoints and lets every thread go on as if nothing had happened. */
void tracer_free(struct tracer *tracer);
DEFINE_CLEANUP(struct tracer, tracer_free)

/* The threads, in no order. Null past the last. */
struct tracee *tracer_thread(const struct tracer *tracer, size_t index);

/* Makes every thread that runs stop soon. */
void tracer_interrupt(const struct tracer *tracer);

void tracer_lift_breakpoints(const struct tracer *tracer);

/* Never blocks: workload_fd() is readable when there may be more. Threads take turns. */
MUST_CHECK struct sonde_error *tracer_next(struct tracer *tracer, struct stop *stop);

/*
 * Blocks until @tracee has something to report, which tracer_next() yields in its turn. One that
 * takes long is interrupted, as it may be waiting for a thread that is stopped.
 */
MUST_CHECK struct sonde_error *tracer_await(struct tracer *tracer, const struct tracee *tracee);
