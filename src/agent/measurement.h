/* Does a measurement with the code of a local run, and writes its journal. */
#pragma once

#include "agent/window.h"
#include "collect/local_source.h"

/*
 * A process does one measurement and never frees it: files are fetched from its capture afterwards,
 * and a late request to stop has to find the signals still blocked.
 */
struct measurement_run {
	struct measurement measurement;
	int journal_fd;
	/* Someone is reading the journal now, and wants to hear from it even if nothing happens. */
	bool is_watched;
	/* Null if all is measured. */
	struct window *window;
	/* Optional. Called each time that counting or sampling has begun. */
	void (*on_begun)(void *context);
	/* Optional, as in struct capture_options. */
	struct sonde_error *(*on_mapping)(void *context, const struct mmap_record *mapping);
	void *context;

	/* The rest starts zeroed. */
	/* While the app has yet to start. */
	struct workload *waiting;
	struct local_source recording;
	struct count_source *counters;
	struct jit_sink jit_sink;
	int exit_status;
	struct machine machine;
	struct notes notes;
	/* For @unwritten, as a warning may come from another thread. */
	pthread_mutex_t lock;
	struct buffer unwritten;
	/* A write failed, so the journal may end inside a frame. */
	bool is_torn;
};

/* Call it on the main thread, with every signal blocked in the others. */
MUST_CHECK struct sonde_error *measurement_perform(struct measurement_run *run);

/* Writes the last entry. @error may be null, and comes back unless that failed too. */
MUST_CHECK struct sonde_error *measurement_conclude(struct measurement_run *run,
						    struct sonde_error *error);

/* After a failure: stops measuring, and waits for the command, which runs on to its end. */
void measurement_abandon(struct measurement_run *run);
