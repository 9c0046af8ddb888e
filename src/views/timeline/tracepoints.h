/*
 * Tracepoints on a timeline. Those of frequencies, idle states, interrupts and block requests
 * become tracks, and all others marks with their payloads.
 */
#pragma once

#include "replay/recording.h"
#include "views/timeline/timeline.h"

struct tracepoint_tracks;

/*
 * Gathers the tracepoints of @recording while an analysis reads it into @timeline. With
 * @draws_scheduler, that shows the scheduler's own. Both must outlive the result.
 */
MUST_CHECK struct sonde_error *tracepoint_tracks_new(struct recording *recording,
						     struct timeline *timeline,
						     bool draws_scheduler,
						     struct tracepoint_tracks **tracks);
void tracepoint_tracks_free(struct tracepoint_tracks *tracks);
DEFINE_CLEANUP(struct tracepoint_tracks, tracepoint_tracks_free)

/* Adds them to the timeline, once the analysis is done and before timeline_finish(). */
MUST_CHECK struct sonde_error *tracepoint_tracks_draw(struct tracepoint_tracks *tracks);
