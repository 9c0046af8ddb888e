/* The shared BPF counters: those of a `sonde share` that has the events, or else a private set. */
#pragma once

#include "count/layout.h"
#include "share/watch.h"

struct sharing;

/* @events have been opened once. They and @machine must outlive the result. */
MUST_CHECK struct sonde_error *sharing_start(const struct event_list *events,
					     const struct machine *machine,
					     struct sharing **sharing);

/* Free its watches first. */
void sharing_stop(struct sharing *sharing);
DEFINE_CLEANUP(struct sharing, sharing_stop)

struct share_client *sharing_client(const struct sharing *sharing);

/* Has one place, which stands for all CPUs. */
const struct count_layout *sharing_layout(const struct sharing *sharing);

/* Yields the totals as that layout orders them, valid until the next call. */
const struct sonde_reading *sharing_read(struct sharing *sharing, const struct share_watch *watch);
