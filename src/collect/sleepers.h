/*
 * The stacks of blocked threads, read from outside, for when the kernel's own samples of context
 * switches cannot give them: to a user who may not sample the kernel, and for threads that were
 * asleep before the recording began.
 *
 * Such a stack becomes a sample of WAIT_STACKS_EVENT in user mode, whose only true registers are
 * the stack pointer and the PC. Its period says for how long before its time the thread was being
 * read, so that a reader can check that the thread did not run meanwhile. If the event has raw
 * data, those say what the thread waits for, and then a thread whose stack the kernel took is read
 * too.
 */
#pragma once

#include "capture/collector.h"
#include "perfdata/build.h"

struct sleepers;

/* @meta must have WAIT_STACKS_EVENT, and outlive the result, as must @collectors, which may inspect
 * each sample. */
MUST_CHECK struct sonde_error *
sleepers_new(const struct meta *meta, const collector_vec *collectors, struct sleepers **sleepers);
void sleepers_free(struct sleepers *sleepers);

/* Says whether the kernel's own samples are now off for most of the time. */
void sleepers_stand_in(struct sleepers *sleepers, bool are_stacks_paused);

/* How often sleepers_read() should be called, or 0 if there is no hurry. */
int sleepers_interval_ms(const struct sleepers *sleepers);

/* For a thread that may be asleep already. */
MUST_CHECK struct sonde_error *sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid);

/* Takes every record, in any order. */
MUST_CHECK struct sonde_error *sleepers_note(struct sleepers *sleepers,
					     const struct record *record);

/* Appends a sample for each thread that has blocked since the last call, and still is. */
MUST_CHECK struct sonde_error *sleepers_read(struct sleepers *sleepers, struct buffer *out);

/* Appends the end of each wait that is still going on. */
void sleepers_finish(struct sleepers *sleepers, struct buffer *out);
