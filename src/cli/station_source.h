/* A station as a source of records, so that a command need not know where it samples. */
#pragma once

#include "cli/station.h"
#include "record/local.h"

/* A zeroed one can be closed. It must not move. */
struct station_source {
	/* Its meta is complete once it has been started. */
	struct record_source *records;

	struct local_source local;
	struct job job;
	struct remote_run remote;
};

/*
 * As local_source_open(), and says how the command was changed unless @quiet. What @options points
 * to must outlive the source.
 */
MUST_CHECK struct sonde_error *station_source_open(struct station_source *source,
						   const struct station *station,
						   const struct local_options *options, bool quiet);

void station_source_close(struct station_source *source);

/* What a device is asked to do in place of @options, from which it borrows. */
struct job station_source_job(const struct local_options *options);
