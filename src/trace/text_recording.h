/*
 * Makes a recording of samples that came with their names. Each function is given an address, and
 * the recording carries the names of those, so it is read like any other.
 */
#pragma once

#include "trace/branch.h"

struct text_recording;

MUST_CHECK struct sonde_error *text_recording_new(bool is_folded,
						  struct text_recording **recording);
void text_recording_free(struct text_recording *recording);
DEFINE_CLEANUP(struct text_recording, text_recording_free)

/* Takes samples and the names of threads, and ignores the rest. */
const struct branch_sink *text_recording_sink(struct text_recording *recording);

/* Yields a temporary file, at its start. @name is the text's, for messages. */
MUST_CHECK struct sonde_error *text_recording_finish(struct text_recording *recording,
						     const char *name, int *fd);
