/*
 * What a blocked thread waits for. It is the raw data of a wait's samples, and of those of
 * WAIT_STACKS_EVENT that are made from outside. See perfdata/wall_clock.h.
 */
#pragma once

#include "arch/syscalls.h"
#include "base/buffer.h"
#include "perfdata/record.h"

enum {
	WAIT_FILE_BYTES = 256
};

/* Zeroed, nothing is known. */
struct wait_cause {
	/* If so, an empty @syscall means that the thread is in none. */
	bool is_known;
	/* It was seen in a similar wait, and not in this one. */
	bool is_borrowed;
	/* The call's first. */
	uint64_t argument;
	/* The address of the kernel's lock that the thread sleeps on, or 0. */
	uint64_t kernel_lock;
	char syscall[SYSCALL_NAME_BYTES];
	/* A path, or the ends of a socket. Empty if there is none, or it is not known. */
	char file[WAIT_FILE_BYTES];
};

/* Who ended a wait for a lock. Only the wait's last sample has that. */
struct wait_waker {
	int32_t pid, tid;
	/* As a sample's. Empty if the waker is not known. */
	struct words call_chain;
};

/* The address of a futex or of a lock of the kernel's, or 0. */
static inline uint64_t wait_cause_lock(const struct wait_cause *cause)
{
	return cause->kernel_lock
		       ?: syscall_subject(cause->syscall) == SUBJECT_FUTEX ? cause->argument
									   : 0;
}

void wait_cause_encode(struct buffer *out, const struct wait_cause *cause,
		       const struct wait_waker *waker);

/* Both are zeroed if @raw holds no cause that this version can read. @waker points into it. */
void wait_cause_decode(struct cursor raw, struct wait_cause *cause, struct wait_waker *waker);

/* Whether the waits of this recording have causes. */
bool wait_causes_are_recorded(const struct meta *meta);
