/*
 * What a source of branches yields. A source reports what the processor did and interprets nothing:
 * views/timeline/reconstruct.h turns that into calls. Each thread's records come in the order in
 * which they happened; threads may be interleaved in any way.
 */
#pragma once

#include "replay/generation.h"
#include "trace/function.h"

enum branch_kind {
	BRANCH_CALL,
	BRANCH_RETURN,
	/* Taken, conditional or not. One within a function, not to its entry, may be left out. */
	BRANCH_JUMP,
	BRANCH_SYSCALL,
	/* An interrupt, a fault or the delivery of a signal. */
	BRANCH_INTERRUPT,
	/* Back to where one of the last two came from: sysret, iret, sigreturn. */
	BRANCH_RESUME,
	/* A transaction is undone, and control goes to its fallback. */
	BRANCH_ABORT,
	/* Tracing starts at @to, first or after a gap. */
	BRANCH_START,
	/* Tracing stops at @from, for no known reason. */
	BRANCH_STOP,

	/* The remaining kinds have no @from and @to. */

	/* Some of the trace is lost, as @text explains. The thread's frames end. */
	BRANCH_ERROR,
	/* The thread exits or execs, or a snapshot is over. Its frames end. */
	BRANCH_END,
	/* A moment worth showing, such as a trigger, called @text. */
	BRANCH_MARK,
	/* The thread is called @text. With another @generation, it is a new one. Needs no time. */
	BRANCH_NAME,
	/* The thread's CPU now runs at @value MHz. */
	BRANCH_FREQUENCY,
	/* The event @text, such as "cycles:u", has happened @value times; now in @stack. */
	BRANCH_SAMPLE,
};

struct branch_place {
	/* In the running process. */
	uint64_t address;
	/* Null if there is no such place. Code with no name still has a function. */
	const struct function *function;
	/* The address is the function's first. */
	bool is_entry;
};

/* Whatever a source does not know stays zero. */
struct branch {
	/* On the source's axis. A step back counts as no step. */
	uint64_t time;
	int32_t pid, tid;
	enum branch_kind kind;
	/* Tracing stops with this branch, as at a system call when the kernel is not traced. */
	bool stops_trace;
	/* A jump that might not have been taken. */
	bool is_conditional;
	bool in_transaction;
	struct branch_place from, to;

	/* Once the branch is taken. If a call pushes its return address, one byte into that. */
	uint64_t stack_pointer;
	/* Of a call. */
	uint64_t return_address;

	/* These need last only until the sink returns. */
	const char *text;
	union {
		uint64_t value;
		struct generation generation;
	};
	/* From the leaf outwards. */
	const struct function *const *stack;
	size_t stack_depth;
};

/* Where a source sends its records, from one thread at a time. An error stops the source. */
struct branch_sink {
	struct sonde_error *(*take)(void *context, const struct branch *branch);
	void *context;
	/* Every function in a record comes from here. */
	struct function_table *functions;
};

MUST_CHECK static inline struct sonde_error *branch_send(const struct branch_sink *sink,
							 const struct branch *branch)
{
	return sink->take(sink->context, branch);
}
