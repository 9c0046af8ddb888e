/*
 * Reading a thread's heap before the thread can change it, without stopping or signalling it.
 *
 * Each CPU has a reader that is pinned to it, and that the kernel wakes for each sample there. The
 * wake-up arrives as the sample's interrupt returns, and the reader takes the CPU from the thread.
 * The scheduler does not promise that, so a reader that comes late leaves the sample alone.
 */
#pragma once

#include "capture/capture.h"
#include "capture/sampler.h"
#include "runtime/stack_reader.h"

struct prompt_readers;

/* The readers share what @model points to. They rest at first. */
MUST_CHECK struct sonde_error *prompt_readers_new(const struct sampler *sampler,
						  const struct capture_options *options,
						  const struct stack_reader *model,
						  struct prompt_readers **readers);

/* Returns whether any reader is now woken by samples. */
bool prompt_readers_switch(struct prompt_readers *readers, bool on);

/* Appends what they have read. */
MUST_CHECK struct sonde_error *prompt_readers_hand_over(struct prompt_readers *readers,
							struct buffer *records);

/* Ends the threads. What they have read can still be taken. */
void prompt_readers_stop(struct prompt_readers *readers);

void prompt_readers_free(struct prompt_readers *readers);
DEFINE_CLEANUP(struct prompt_readers, prompt_readers_free)
