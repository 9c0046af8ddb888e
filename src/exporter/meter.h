/* The counters of one cgroup, with all below it, by any of the methods. */
#pragma once

#include <sonde/reading.h>

#include "exporter/sharing.h"

/* From the best to the last resort. */
enum method {
	/* One set of events on each CPU, which a BPF program credits to cgroups. */
	METHOD_SHARED,
	/* The kernel's cgroup events: a descriptor for each event and CPU. */
	METHOD_CGROUP,
	/* Events on the cgroup's threads, which their children inherit. */
	METHOD_PROCESSES,
	METHOD_COUNT
};

/* Ends with null. */
extern const char *const method_names[];

/* All that this points to must outlive the meters. */
struct meter_context {
	struct event_list *events;
	const struct machine *machine;
	/* Counters keep below this descriptor, so that there are always some left for scrapers. */
	int fd_ceiling;
	/* For new meters of METHOD_SHARED. Each keeps to the one that it was opened with. */
	struct sharing *sharing;
};

struct meter;

/*
 * It counts from meter_start() on, so that it can take over from another with no gap to speak of.
 */
MUST_CHECK struct sonde_error *meter_open(const struct meter_context *context, enum method method,
					  const char *folder, struct meter **meter);
MUST_CHECK struct sonde_error *meter_start(struct meter *meter);

void meter_free(struct meter *meter);
DEFINE_CLEANUP(struct meter, meter_free)

enum method meter_method(const struct meter *meter);

/* Shared counters lag by what has run since the last context switch, until this is called. */
MUST_CHECK struct sonde_error *meter_flush(const struct meter *meter);

/* As estimate_update(). It works after the cgroup has been removed too. */
MUST_CHECK struct sonde_error *meter_read(struct meter *meter, struct sonde_reading *gains);

/*
 * Whether it follows processes, and those are no longer the cgroup's. Nothing tells a new thread
 * that has inherited the counters from one that was moved in, so the cure is a new meter.
 */
bool meter_is_stale(const struct meter *meter);
