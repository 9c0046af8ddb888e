/*
 * Turns context switches, and the stacks that go with them, into samples of the time that threads
 * spend off the CPU, as perfdata/wall_clock.h describes them. Records go in by time order.
 */
#pragma once

#include "perfdata/wait_cause.h"
#include "record/live_state.h"
#include "unwind/unwind.h"

/* Receives whole records, none older than what has gone in. */
typedef struct sonde_error *wait_output(void *context, const struct record *record);

struct waits;

/* @written describes the file, whose first event the samples are of. It must outlive the result. */
MUST_CHECK struct sonde_error *waits_new(const struct meta *written, wait_output *output,
					 void *context, struct waits **waits);
void waits_free(struct waits *waits);

/* Call before each record, so that long waits are spread over the time that they took. */
MUST_CHECK struct sonde_error *waits_advance(struct waits *waits, uint64_t time_ns);

/* Takes any record but a sample. */
MUST_CHECK struct sonde_error *waits_note(struct waits *waits, const struct record *record,
					  const struct origin *origin);

/* Drops what it knows of threads that have exited and left @live. */
MUST_CHECK struct sonde_error *waits_prune(struct waits *waits, const struct live_state *live);

/* Takes a sample of WAIT_STACKS_EVENT, the user stack that was unwound from it, and its cause. */
MUST_CHECK struct sonde_error *waits_note_stack(struct waits *waits, const struct sample *sample,
						const struct unwind_chain *user,
						const struct wait_cause *cause);

/* @tid has found the kernel's lock at @address taken, and may sleep on it. */
MUST_CHECK struct sonde_error *waits_note_contention(struct waits *waits, int32_t tid,
						     uint64_t address);

/* The latest such address since the thread came on a CPU. */
uint64_t waits_contended_lock(const struct waits *waits, int32_t tid);

/* Whether @tid waits for a lock, and nobody has been seen to wake it. */
bool waits_lacks_waker(const struct waits *waits, int32_t tid);

/* For such a thread, takes the sample of its wake-up, and the user stack unwound from that. */
MUST_CHECK struct sonde_error *waits_note_waker(struct waits *waits, int32_t tid,
						const struct sample *sample,
						const struct unwind_chain *user);
