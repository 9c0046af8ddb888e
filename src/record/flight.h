/*
 * One stream of records as several files, each a whole recording of a stretch of time: dumps of the
 * latest records, which until then are only in memory, or files that take turns. A file starts with
 * what its samples need from before it. Times are on the records' clock.
 */
#pragma once

#include "base/notes.h"
#include "perfdata/record.h"
#include "record/jit_names.h"
#include "record/sink.h"

struct archive_owner;

/* Zeroed, it asks for one ordinary file. */
struct flight_plan {
	/* Keep this much in memory, and write it on request and at the end. */
	uint64_t last_ns;
	/* Or else: start another file on request, and when either of these is reached unless it is
	 * 0. */
	bool switches;
	uint64_t switch_ns, switch_bytes;
	/* How many files with a time in their name are kept, or 0 for all. */
	unsigned int max_files;
	/* Or else, and in place of the sink: a folder of continuous profiles. See archive.h. */
	struct archive_owner *archive;
};

static inline bool flight_is_planned(const struct flight_plan *plan)
{
	return plan->last_ns || plan->switches || plan->archive;
}

/* What these point to must outlive the flight. */
struct flight_options {
	struct flight_plan plan;
	/* It is opened again for each file. */
	struct sink *sink;
	/* What the files say. */
	const struct meta *meta;
	int compression_level;
	/* The records' clock can be read here. */
	bool is_local;
	/* May be null. */
	struct jit_names *jit_names;
	struct notes *notes;
};

/* For a sink that has just been opened. If nothing is to be written yet, it is closed again. */
MUST_CHECK struct sonde_error *flight_prepare(const struct flight_plan *plan, struct sink *sink);

struct flight;

MUST_CHECK struct sonde_error *flight_new(const struct flight_options *options,
					  struct flight **flight);
void flight_free(struct flight *flight);
DEFINE_CLEANUP(struct flight, flight_free)

/* Call it as time passes, before the records of that time are added. */
void flight_advance(struct flight *flight, uint64_t now_ns);

MUST_CHECK struct sonde_error *flight_add(struct flight *flight, const struct record *record);

/* Takes the names of native code, which every later file gets too. It fetches the others itself. */
MUST_CHECK struct sonde_error *flight_add_names(struct flight *flight, const struct buffer *facts);

/* Call it several times a second. It also looks for the user's signal. */
MUST_CHECK struct sonde_error *flight_flush(struct flight *flight);

/* Asks for a file that holds what happened at @event_ns. Requests that come close together share
 * one. */
void flight_request(struct flight *flight, uint64_t event_ns);

/* Once this is so, add any names that are new, and call flight_cut(). */
bool flight_is_due(const struct flight *flight);
MUST_CHECK struct sonde_error *flight_cut(struct flight *flight);

/* No sample from before this is yet to be written. */
uint64_t flight_start_ns(const struct flight *flight);

/* Writes the last file. Unless @is_complete, it is marked as partial. */
MUST_CHECK struct sonde_error *flight_finish(struct flight *flight, bool is_complete);
