/* A journal as a source of readings, whose counters and clock stand still outside the window. */
#pragma once

#include "remote/journal.h"

/*
 * It is for measure() with the options of the journal's measurement, of which it needs the @split.
 */
MUST_CHECK struct sonde_error *count_playback_new(struct journal *journal, unsigned int split,
						  struct count_source **source);
