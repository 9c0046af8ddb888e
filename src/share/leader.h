/*
 * A leader: one set of events on each CPU, shared with any number of clients. It serves them from
 * a thread of its own, and needs CAP_BPF and CAP_PERFMON.
 */
#pragma once

#include "event/open.h"
#include "share/client.h"
#include "share/listener.h"

/*
 * Those of `sonde share` and of the exporter, so that one set serves both. Four need the hardware,
 * which leaves room for the NMI watchdog on most CPUs.
 */
#define SHARE_DEFAULT_EVENTS                                         \
	"task-clock,cycles,instructions,cache-misses,branch-misses," \
	"page-faults,context-switches,cpu-migrations"

struct share_leader;

/* All that this points to must outlive the leader, which may change @events at any time. */
struct share_leader_options {
	struct event_list *events;
	const struct machine *machine;
	/* An event that is skipped is not on the board. */
	enum when_unsupported when_unsupported;
	/* Null for a leader that only this process can reach. It then touches no file. */
	const char *name;
	/* With a name: who else may read, or SHARE_NO_GROUP. */
	gid_t group;
	struct notes *notes;
};

MUST_CHECK struct sonde_error *share_leader_start(const struct share_leader_options *options,
						  struct share_leader **leader);

/*
 * Its clients find it dead. Those that have asked for notice get some seconds to leave first. Only
 * the process that started it may stop it.
 */
void share_leader_stop(struct share_leader *leader);
DEFINE_CLEANUP(struct share_leader, share_leader_stop)

MUST_CHECK struct sonde_error *share_leader_connect(struct share_leader *leader,
						    struct share_client **client);
