/*
 * Turns context switches, and the stacks that go with them, into samples of the time that threads
 * spend off the CPU, as perfdata/wall_clock.h describes them. Records go in by time order.
 */
#pragma once

#include "perfdata/record.h"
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

/* Takes a sample of WAIT_STACKS_EVENT, and the user stack that was unwound from it. */
MUST_CHECK struct sonde_error *waits_note_stack(struct waits *waits, const struct sample *sample,
						const struct unwind_chain *user);
