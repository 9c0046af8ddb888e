/* Reads what waits are for from the samples that go with them, as the recording is made. */
#pragma once

#include "perfdata/trace_format.h"
#include "perfdata/wait_cause.h"
#include "replay/replay.h"

struct cause_reader {
	const struct meta *meta;
	const struct arch *arch;
	/* NO_EVENT for one that is not recorded. */
	uint32_t waker_event, lock_event;
	struct trace_field woken_tid, waker_flags, lock_address, lock_flags;
};

/* @meta is that of the source, and must outlive @reader. */
void cause_reader_init(struct cause_reader *reader, const struct meta *meta);

/*
 * For a sample of WAIT_STACKS_EVENT, once the kernel's symbols are at hand. @contended is the
 * kernel's lock that the thread last found taken, or 0.
 */
void cause_reader_read(const struct cause_reader *reader, const struct sample *sample,
		       const struct task *task, uint64_t contended, struct wait_cause *cause);

/* For a sample of @waker_event: the thread that it wakes, or 0 if an interrupt does that. */
int32_t cause_reader_woken(const struct cause_reader *reader, const struct sample *sample);

/* For a sample of @lock_event: the lock, or 0 if it is one that nobody sleeps on. */
uint64_t cause_reader_lock(const struct cause_reader *reader, const struct sample *sample);
