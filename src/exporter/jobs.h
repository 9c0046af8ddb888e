/* The cgroups that are wanted, here all called jobs, from their appearance to their last value. */
#pragma once

#include "exporter/discovery.h"
#include "exporter/events.h"
#include "exporter/selection.h"
#include "exporter/series.h"

/* All that this points to must outlive the jobs. */
struct jobs_options {
	const struct hierarchies *hierarchies;
	const struct selection *selection;
	struct exported_events *events;
	const struct machine *machine;
	/* The best that may be used. */
	enum method method;
	bool insists_on_method;
	uint64_t grace_ns;
	/* Null for no series under CEEMS's labels. */
	const char *ceems_hostname;
	/* Is made readable when jobs_keep_up() cannot wait. */
	int epoll_fd;
	struct troubles *troubles;
	struct notes *notes;
};

struct jobs;

MUST_CHECK struct sonde_error *jobs_new(const struct jobs_options *options, struct jobs **jobs);
void jobs_free(struct jobs *jobs);
DEFINE_CLEANUP(struct jobs, jobs_free)

struct discovery_listener jobs_listener(struct jobs *jobs);

/* Does what is due. Returns when to call it again, unless the listener hears something first. */
uint64_t jobs_keep_up(struct jobs *jobs);

/* Brings the totals up to date. */
void jobs_read(struct jobs *jobs);

const struct series_table *jobs_series(const struct jobs *jobs);
const struct series_table *jobs_ceems_series(const struct jobs *jobs);

/* How a job that appeared now, in the hierarchy that perf events follow, would be counted. */
enum method jobs_method(const struct jobs *jobs);

/* Whether the counters of METHOD_SHARED are a second set, beside those of a `sonde share`. */
bool jobs_hold_second_set(const struct jobs *jobs);

/* How many have no series yet, because their names are still to come. */
size_t jobs_awaiting_names(const struct jobs *jobs);
