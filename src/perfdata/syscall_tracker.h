/*
 * Pairs the kernel's reports of entering and leaving a system call. A call counts when it returns
 * to its thread, as it does for strace. Records go in by time order.
 */
#pragma once

#include "arch/syscalls.h"
#include "perfdata/interval.h"
#include "perfdata/record.h"

#define SYSCALL_ENTER_EVENT "raw_syscalls:sys_enter"
#define SYSCALL_EXIT_EVENT "raw_syscalls:sys_exit"

enum {
	SYSCALL_ARGUMENT_COUNT = 6
};

/* Which call a process makes. It has no padding, so that it can be hashed and stored as it is. */
struct syscall_key {
	/* When the process was born, or 0 if that was not seen. It tells apart two with one ID. */
	uint64_t born_ns;
	int32_t pid;
	int32_t number;
	/* 1 if the number is that of a 32-bit process. */
	uint64_t is_32_bit;
};

struct syscall {
	struct syscall_key key;
	int32_t tid;
	enum syscall_outcome {
		SYSCALL_TIMED,
		/* Its start was not seen, so it has only an end, and no arguments. */
		SYSCALL_UNTIMED,
		/* Its thread or the recording ended first, so it has no result. */
		SYSCALL_UNFINISHED,
		/* It is how its thread exits. */
		SYSCALL_LAST,
	} outcome;
	struct interval time;
	int64_t result;
	/* Only with @keeps_arguments. */
	uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
};

/* 0 if it did not fail. */
static inline unsigned int syscall_error(const struct syscall *call)
{
	return call->result < 0 && call->result >= -SYSCALL_MAX_ERROR ? -call->result : 0;
}

/* Zero it, set the first three, and then bind it. */
struct syscall_tracker {
	struct sonde_error *(*on_call)(void *context, const struct syscall *call);
	void *context;
	bool keeps_arguments;

	const struct arch *arch;
	/* Indexes among the events, or NO_EVENT. */
	uint32_t enter_event, exit_event;
	struct syscall_tracker_state *state;
};

/* Finds the two tracepoints in @meta, which must outlive the tracker. Either may be missing. */
MUST_CHECK struct sonde_error *syscall_tracker_bind(struct syscall_tracker *tracker,
						    const struct meta *meta);
void syscall_tracker_free(struct syscall_tracker *tracker);

/* For any sample. With no exits among the events, it reports no call. */
MUST_CHECK struct sonde_error *syscall_tracker_add_sample(struct syscall_tracker *tracker,
							  const struct sample *sample);

/* For any other record. */
MUST_CHECK struct sonde_error *syscall_tracker_follow(struct syscall_tracker *tracker,
						      const struct record *record);

/* The call that was entered last. */
struct syscall_key syscall_tracker_entered(const struct syscall_tracker *tracker);

/* Reports the calls that are still going on. With 0 they end at the latest sample. */
MUST_CHECK struct sonde_error *syscall_tracker_finish(struct syscall_tracker *tracker,
						      uint64_t end_ns);
