/*
 * The series that one job's counts go to. Its names may come a moment after its cgroup, and a
 * series cannot change its labels. So until they are there it has none, and its counts are held.
 */
#pragma once

#include "exporter/names/names.h"
#include "exporter/series.h"
#include "exporter/trouble.h"

/* All that this points to must outlive the jobs. */
struct job_tables {
	struct series_table own, ceems;
	/* Null for no series under CEEMS's labels. */
	const char *ceems_hostname;
	struct troubles *troubles;
	/* How many jobs are waiting for their names. */
	size_t held_count;
};

struct job_series {
	struct job_tables *tables;
	/* Both are null while its counts are held, and the second if CEEMS would not know it. */
	struct series *own, *ceems;
	int state;
	/* Null once all of its names are known. */
	struct pending_names *naming;
};

/* What @request points to must outlive @series, which can be freed even after an error. */
MUST_CHECK struct sonde_error *job_series_open(struct job_series *series, struct job_tables *tables,
					       const struct names_request *request,
					       const struct identity *identity);

/* For a job that has ended: gives it its series now, under the names that it has. */
void job_series_finish(struct job_series *series);
void job_series_free(struct job_series *series);

/* Looks for the names that are missing, if that is due. */
void job_series_review(struct job_series *series);

/* A task has entered the job, and may have brought names along. */
void job_series_expect_names(struct job_series *series);

void job_series_set_state(struct job_series *series, int state);

/* @gains has a reading for each request. */
void job_series_add(struct job_series *series, const struct sonde_reading *gains);
