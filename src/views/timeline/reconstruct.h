/* From branches or sampled stacks to each thread's nested calls. */
#pragma once

#include "base/notes.h"
#include "trace/branch.h"
#include "views/timeline/timeline.h"

struct reconstruction;

/* Fills @timeline, which has no labels yet. It and @notes must outlive the reconstruction. */
MUST_CHECK struct sonde_error *reconstruction_new(struct timeline *timeline, struct notes *notes,
						  struct reconstruction **result);
void reconstruction_free(struct reconstruction *state);
DEFINE_CLEANUP(struct reconstruction, reconstruction_free)

/* What a source sends its records to. */
const struct branch_sink *reconstruction_sink(struct reconstruction *state);

/*
 * Ends every frame, and finds files and lines on up to @jobs threads, for which the source's
 * binaries must still be open. The timeline is then ready for timeline_finish().
 */
MUST_CHECK struct sonde_error *reconstruction_finish(struct reconstruction *state,
						     unsigned int jobs);
