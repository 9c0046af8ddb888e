/*
 * A profile of the last few seconds of a recording that is still going on. Samples are tallied in
 * slices by their own times, and old slices are dropped whole, so every figure is a plain count.
 */
#pragma once

#include "record/session.h"
#include "views/profile/profile.h"

/* What these point to must outlive the profile. */
struct live_options {
	/* Its sink is the profile's to choose. */
	struct session_options session;
	/* Of these, the paths of binaries and the notes are used. */
	struct recording_options recording;
	struct sample_options profile;
	/* 0 keeps every sample. */
	uint64_t window_ns;
	/* How often a snapshot is due. */
	uint64_t interval_ns;
};

struct live_profile;

/* Opens the session, and records on other threads. Call it before any thread is started. */
MUST_CHECK struct sonde_error *live_profile_start(const struct live_options *options,
						  struct live_profile **live);
/* Ends the recording and tallies the rest. Any failure of the recorder's comes here. */
MUST_CHECK struct sonde_error *live_profile_stop(struct live_profile *live);
void live_profile_free(struct live_profile *live);
DEFINE_CLEANUP(struct live_profile, live_profile_free)

/* Readable when there is something to tally. */
int live_profile_fd(const struct live_profile *live);

enum live_news {
	LIVE_NOTHING,
	/* The interval has passed since the last snapshot. */
	LIVE_DUE,
	LIVE_ENDED,
};

/* Tallies what has arrived, for a few milliseconds at most. */
MUST_CHECK struct sonde_error *live_profile_advance(struct live_profile *live,
						    enum live_news *news);

void live_profile_forget(struct live_profile *live);

/* It must be freed before the live profile is. */
struct live_snapshot {
	/* Its warnings are only those that follow from its own figures. */
	struct profile profile;
	/* The time that it covers. */
	uint64_t duration_ns;
	struct notes notes;
};

MUST_CHECK struct sonde_error *live_profile_snapshot(struct live_profile *live,
						     struct live_snapshot **snapshot);
void live_snapshot_free(struct live_snapshot *snapshot);
DEFINE_CLEANUP(struct live_snapshot, live_snapshot_free)
