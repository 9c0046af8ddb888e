/*
 * From a source of records to a perf.data file. The calling thread does nothing but read the
 * source, so that rings are drained in time; another unwinds, saves binaries and writes.
 */
#pragma once

#include <stdatomic.h>

#include "collect/plan.h"
#include "collect/source.h"
#include "perfdata/calls.h"
#include "perfdata/truncation.h"
#include "record/flight.h"
#include "record/sink.h"
#include "replay/replay.h"
#include "store/store.h"

/* How far a recorder has got, on this machine's monotonic clock. Any thread may read it. */
struct recorder_progress {
	_Atomic uint64_t started_ns;
	/* When the oldest unwritten records came, or the stream ended. 0 while none wait. */
	_Atomic uint64_t behind_since_ns;
};

struct recorder_options {
	const struct plan *plan;
	struct sink_options sink;
	/* It is read as it is made and then dropped, so it need not carry names. */
	bool is_fleeting;
	/* It has no end of its own, so it says when it has begun. */
	bool awaits_user;
	/* Where binaries are saved. May be null. */
	struct store *store;
	/* From recorder_new_id(). */
	uint64_t recording_id;
	struct notes *notes;
	/* Optional, and zeroed. */
	struct recorder_progress *progress;
	/* If it is planned, the source must have COLLECTOR_HEARTBEAT. */
	struct flight_plan flight;
	/* Optional: gets the calls that the plan has timed. */
	struct call_sink *calls;
	/* The store is only read. */
	bool spares_store;
	/* If not 0, a file of this size ends the run. What is on its way is still written. */
	uint64_t max_size_bytes;
};

struct recorder_summary {
	uint64_t samples;
	/* The further ones that stand for what was not sampled. */
	uint64_t unsampled_entries;
	struct losses losses;
	/* Of the stacks that the recorder unwound. */
	struct truncation_counts truncations;
	/* Those that have a marker in place of their Python frames. */
	uint64_t unread_stacks;
	uint64_t size_bytes;
};

/* The number under which the store keeps what belongs to one recording alone. */
MUST_CHECK struct sonde_error *recorder_new_id(uint64_t *id);

/*
 * Starts @source and records until it ends. No file is touched unless it starts. After a later
 * failure of either side, what was written stays, as a partial file.
 */
MUST_CHECK struct sonde_error *recorder_run(struct record_source *source,
					    const struct recorder_options *options,
					    struct recorder_summary *summary);
