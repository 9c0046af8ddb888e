/* Sampling events that are open, and one ring for each CPU into which all of them write. */
#pragma once

#include <poll.h>

#include "capture/ring.h"
#include "event/open.h"
#include "perfdata/meta.h"

/* Some events at some places. */
struct opened_events {
	struct event_list *list;
	struct places places;
	struct event_fds fds;
};

struct cpu_ring {
	struct ring ring;
	/* The first is mapped. Any of them can be polled, for as long as its thread lives. */
	int_vec fds;
	size_t polled;
	/* From sampler_add_twins(). They are borrowed. */
	int_vec twin_fds;
	/* What the losses that were read from the ring add up to. */
	uint64_t reported_lost;
};

struct sampler {
	struct opened_events sampled;
	/* Mappings and tasks, if the sampled events do not see all that matter. Else empty. */
	struct opened_events tracking;
	struct event_list tracking_list;
	/* The sampled events once more, for each sampler_add_tasks(). */
	VEC(struct opened_events) added;
	/* Indexed by CPU. Those that are not in use have no descriptors. */
	VEC(struct cpu_ring) rings;
	VEC(struct pollfd) polls;
	bool waits_unevenly;
};

struct sampler_options {
	/* From sampling_configure(). Opening may change them. */
	struct event_list *events;
	const struct scope *scope;
	const struct machine *machine;
	pid_t workload_pid;
	/* Of each ring. With 0, it suits the events and shrinks to what may be locked. */
	uint64_t ring_bytes;
	struct notes *notes;
	/* The caller tells the events' samples apart by other means, and they are laid out alike.
	 */
	bool omits_ids;
	/* Mappings and tasks get an event of their own, and waits are of uneven lengths. */
	bool is_background;
};

/* @sampler starts zeroed, and is closed after a failure too. */
MUST_CHECK struct sonde_error *sampler_open(struct sampler *sampler,
					    const struct sampler_options *options);
void sampler_close(struct sampler *sampler);

/* For a second opening of the sampled events, whose records are to pass for theirs. */
MUST_CHECK struct sonde_error *sampler_add_twins(const struct sampler *sampler,
						 const struct event_fds *fds, struct meta *meta);

/*
 * Opens the sampled events for the tasks of another scope too, into the same rings. Of @options
 * only the scope, the machine and the notes matter.
 */
MUST_CHECK struct sonde_error *sampler_add_tasks(struct sampler *sampler,
						 const struct sampler_options *options);

/* Starts what the last such call has opened. */
MUST_CHECK struct sonde_error *sampler_enable_added(const struct sampler *sampler);

/* Adds the events, with their ids, to @meta. */
MUST_CHECK struct sonde_error *sampler_describe(const struct sampler *sampler, struct meta *meta);

/* Only the event for mappings and tasks, if they have one. */
MUST_CHECK struct sonde_error *sampler_enable_tracking(const struct sampler *sampler);

MUST_CHECK struct sonde_error *sampler_enable(const struct sampler *sampler);
MUST_CHECK struct sonde_error *sampler_disable(const struct sampler *sampler);

/* One of @opened's events, at all places and in the tasks that have inherited it. */
MUST_CHECK struct sonde_error *opened_events_switch(const struct opened_events *opened,
						    size_t index, bool on);

/* Returns when a ring is filling up, @other_fd is readable or the time is over. */
MUST_CHECK struct sonde_error *sampler_wait(struct sampler *sampler, int other_fd, int timeout_ms);

/* The same, but it does not watch the rings, and so returns before one can be full. */
MUST_CHECK struct sonde_error *sampler_doze(const struct sampler *sampler, int other_fd,
					    int timeout_ms);

/* How many records have not fitted in a ring, or 0 if the kernel keeps no count (before 6.0). */
uint64_t sampler_lost_records(const struct sampler *sampler, int cpu);
