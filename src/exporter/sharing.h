/* The shared BPF counters: those of a `sonde share` that has the events, or else a private set. */
#pragma once

#include "count/layout.h"
#include "exporter/events.h"
#include "share/watch.h"

struct sharing;

/*
 * @events have been probed, and must outlive the result. NOT_FOUND if no leader is running.
 * @epoll_fd is made readable once share_client_must_leave().
 */
MUST_CHECK struct sonde_error *sharing_join(const struct exported_events *events, int epoll_fd,
					    struct sharing **sharing);

/* Starts a private set. @machine must outlive it too. */
MUST_CHECK struct sonde_error *sharing_lead(const struct exported_events *events,
					    const struct machine *machine,
					    struct sharing **sharing);

/* Free its watches first. */
void sharing_stop(struct sharing *sharing);
DEFINE_CLEANUP(struct sharing, sharing_stop)

bool sharing_is_own(const struct sharing *sharing);
struct share_client *sharing_client(const struct sharing *sharing);

/* Has one place, which stands for all CPUs. */
const struct count_layout *sharing_layout(const struct sharing *sharing);

/* Yields the totals as that layout orders them, valid until the next call. */
const struct sonde_reading *sharing_read(struct sharing *sharing, const struct share_watch *watch);
