/* A journal as a source of records. */
#pragma once

#include "collect/source.h"
#include "remote/journal.h"

/* No file from a device may be larger. */
#define PLAYBACK_MAX_FILE_BYTES (UINT64_C(2) << 30)

/* A zeroed one can be freed. */
struct record_playback {
	/* Its meta is filled in by start(). */
	struct record_source source;
	struct journal *journal;
	struct meta meta;
};

/* Leaves the source's stop() and fetch() for the caller to supply. */
void record_playback_init(struct record_playback *playback, struct journal *journal);

static inline void record_playback_free(struct record_playback *playback)
{
	meta_free(&playback->meta);
}
